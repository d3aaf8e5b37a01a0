"""Bridges to other systems: Wyoming and ROS 2."""
