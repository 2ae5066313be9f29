"""Decision trees: training, pruning, the fitted model, prediction and serialization."""
