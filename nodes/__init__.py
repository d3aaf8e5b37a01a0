"""One thin process each: an agent object wired to topics."""
