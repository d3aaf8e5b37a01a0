"""Sound devices: recording from them, and speaking through them."""
