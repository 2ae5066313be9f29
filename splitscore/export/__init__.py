"""A model as SQL, Python or Graphviz source, and predictions as output columns."""
