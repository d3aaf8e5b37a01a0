"""From words to responses: attention, turns and feedback."""
