"""The HTML report, and the tree fragment for notebooks.

Each section has a module. Text enters the markup only through `markup.escape_text`.
"""
