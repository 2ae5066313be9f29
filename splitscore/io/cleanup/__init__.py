"""Detect and drop the rows and columns of a raw table that are not data."""
