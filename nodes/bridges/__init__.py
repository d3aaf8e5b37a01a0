"""Bridges to other systems: actions, Wyoming and ROS 2."""
