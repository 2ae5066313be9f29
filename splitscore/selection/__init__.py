"""Choose a small set of columns that predicts the target well together."""
