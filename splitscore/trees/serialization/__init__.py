"""Conversion between a model and the bytes of its JSON file. See docs/model-format.md."""
