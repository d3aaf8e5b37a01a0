"""The commands that start or watch an agent."""
