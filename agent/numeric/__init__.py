"""Compiled kernels, regression and worker pools."""
