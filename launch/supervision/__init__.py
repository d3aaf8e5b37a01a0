"""Starts an agent's processes, and keeps them running."""
