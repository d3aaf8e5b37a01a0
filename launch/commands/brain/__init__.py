"""The commands that show or change what a brain knows."""
