"""The first three stages as they run live: they follow the stream and the brain, and make the steps."""
