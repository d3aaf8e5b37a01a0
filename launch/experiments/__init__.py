"""Grids of settings, run on lessons and reported."""
