"""The commands that work on audio files, with no bus."""
