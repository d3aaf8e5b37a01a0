"""What the stages agree on: frames, episodes, and the interface of each part of a preset."""
