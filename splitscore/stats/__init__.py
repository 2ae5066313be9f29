"""Contingency tables, split criteria and split search, and the statistics built on them."""
