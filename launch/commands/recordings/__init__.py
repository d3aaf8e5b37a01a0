"""The commands that write and read recordings."""
