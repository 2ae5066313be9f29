"""Decode encoded columns to lists, with None for a missing value, and check their invariants."""

import numpy as np


def decode_column(column):
    if column.column_type == "date":
        values = np.datetime_as_string(column.values.astype("M8[us]"), "auto").tolist()
    else:
        values = column.values.tolist() if column.is_continuous else list(column.categories)
    values.append(None)  # the missing code equals the cardinality
    decoded = [values[code] for code in column.codes.tolist()]
    assert decoded.count(None) == column.missing_count
    return decoded


def decode_dataset(dataset):
    columns = [*dataset.columns, dataset.target]
    for column in columns:
        assert set(range(column.cardinality)) <= set(column.codes.tolist())
        assert (np.diff(column.values) > 0).all()
        if column.has_sorted_categories:
            assert list(column.categories) == sorted(set(column.categories))
    return {column.name: decode_column(column) for column in columns}


def get_column_schema(column):
    return column.to_schema()


def make_csv_with_target(fields, delimiter=","):
    """Return CSV text with `fields` in the column `x`, and an alternating target `y`."""
    quoted = ['"' + field.replace('"', '""') + '"' for field in fields]
    rows = [f"{field}{delimiter}{('no', 'yes')[index % 2]}" for index, field in enumerate(quoted)]
    return "\n".join([f"x{delimiter}y", *rows, ""])
