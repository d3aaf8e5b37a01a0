"""Makes the weights that ship. Nothing in the package imports this."""
