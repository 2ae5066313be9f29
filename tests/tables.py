"""Factories for small encoded tables, from literal values or drawn at random."""

import numpy as np
from hypothesis import strategies as st

from splitscore.data.column import Column, get_code_dtype
from splitscore.data.dataset import Dataset


def make_column(name, values, column_type=None):
    """Encode a list of values, in which None is a missing value."""
    unique_values = sorted({value for value in values if value is not None})
    if column_type is None:
        has_strings = any(isinstance(value, str) for value in unique_values)
        column_type = "categorical" if has_strings else "numeric"
    code_by_value = {value: code for code, value in enumerate([*unique_values, None])}
    codes = np.array([code_by_value[value] for value in values], get_code_dtype(len(unique_values)))
    missing_count = sum(value is None for value in values)
    if column_type == "categorical":
        return Column(name, column_type, codes, missing_count, categories=unique_values)
    return Column(name, column_type, codes, missing_count, np.array(unique_values, float))


def make_dataset(table, **dataset_fields):
    """Encode a dict from column names to values, in which `y` is the target."""
    features = [make_column(name, values) for name, values in table.items() if name != "y"]
    return Dataset("table", make_column("y", table["y"]), features, **dataset_fields)


@st.composite
def draw_random_table(
    draw, regression=False, allow_missing=True, allow_numeric=True, max_row_count=80
):
    """Draw a dict of columns with ties, missing values and a target `y` that depends on them."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    row_count = int(rng.integers(4, max_row_count))
    table, signal = {}, rng.normal(size=row_count) * rng.choice([0.2, 1])
    for index in range(rng.integers(1, 5)):
        is_numeric = allow_numeric and rng.random() < 0.5
        cardinality = rng.choice([2, 5, 300] if is_numeric else [1, 2, 3, 7])
        codes = rng.integers(0, cardinality, row_count)
        signal += codes / cardinality * 3 if is_numeric else rng.normal(size=cardinality)[codes]
        is_missing = rng.random(row_count) < (rng.choice([0, 0, 0.1, 0.5]) if allow_missing else 0)
        is_missing[0] = False
        table[f"x{index}"] = [
            None if missing else code / 4 if is_numeric else f"v{code}"
            for code, missing in zip(codes.tolist(), is_missing, strict=True)
        ]
    if regression:
        return table | {"y": signal.round(3).tolist()}
    class_indices = signal.argsort().argsort() * rng.integers(2, 5) // row_count
    return table | {"y": [f"c{index}" for index in class_indices]}
