"""Fitting a model, held-out evaluation, and the root split of each algorithm."""
