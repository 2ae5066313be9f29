"""The only orchestration layer: read, compute, and return a result.

Each command has one module. Its `run_*` function takes option groups and an `Observer`, and serves
the command line, the Python API and the estimators. The public function beside it takes keywords
and returns pandas objects; pandas is imported lazily, so the command line never loads it.
"""
