"""Finding what keeps being said, with no tags (D2.2 chapter 2)."""
