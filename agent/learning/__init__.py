"""From episodes to concepts, awake and asleep: locating, fitting and belief."""
