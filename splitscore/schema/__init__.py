"""Turn a `RawTable` into encoded columns.

`inference` decides a `ColumnSchema` and `encoding` applies one. `training_dataset` does both for
a training table; `trained_schema` encodes new rows with a model's schemas. Nothing here opens a
file or prints: each assumption is added to a `DiagnosticLog`.
"""
