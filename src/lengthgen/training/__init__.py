"""Batches, the optimiser, the Lightning module, and training a run safely to its end."""
