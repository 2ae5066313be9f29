"""Pruning methods. Each modifies `TreeArrays` in place."""
