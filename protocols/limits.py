"""The limits past which input is refused. docs/commands.md states them for users."""

MAX_MESSAGE_BYTES = 8 * 2**20
MAX_TAG_CHARACTERS = 100
MAX_TAGS = 64  # of one utterance or scene
MAX_VOCABULARY = 2000
MAX_EPISODES = 20_000
MAX_BLOCK_SECONDS = 2  # of one audio message
MAX_MUTE_SECONDS = 60
MAX_PATIENCE_SECONDS = 10
MAX_PLAYBACK_SECONDS = 60  # of one message, and of how far ahead it may be announced
MAX_SAMPLE = 2**48
STALE_SECONDS = 5.0
"""Live speech that is older than this when it is recognised is no longer a command."""
