"""The sleep worker, and when it runs."""
