"""The error that users are meant to read."""


class AcornsError(Exception):
    """Something that the user can put right. The message is one line and names the cause."""
