"""From labels to words: hypotheses, the search and its calibration."""
