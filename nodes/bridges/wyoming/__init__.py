"""The Wyoming service: wake words and speech-to-text for Home Assistant."""
