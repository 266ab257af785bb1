"""Batches, the optimisation step, and the Lightning loop around them."""
