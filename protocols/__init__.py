"""The messages, the bus that carries them, and the files that hold them."""
