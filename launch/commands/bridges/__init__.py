"""The commands that connect the agent to other things."""
