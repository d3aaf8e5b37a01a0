"""The ROS 2 bridge. It speaks DDS itself, by ROS 2's conventions, so it needs no ROS in its environment."""
