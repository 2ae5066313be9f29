"""SQL conditions on a table's rows: `where`, and a condition as the target.

sqlglot only parses. `evaluator` walks the syntax tree over typed columns, and rejects any node
that it does not implement.
"""
