"""Words that do things: the rules of `acorns act`, their actions, and the order in which those run."""
