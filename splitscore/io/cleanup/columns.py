"""Name the columns uniquely, and drop empty unnamed columns and a saved row index."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from splitscore.data.column_names import fill_empty_names, find_matching_names
from splitscore.data.raw_table import RawColumn, RawTable, StringColumn, TypedColumn
from splitscore.diagnostics import Diagnostic, quote_value, quote_values
from splitscore.errors import DataError
from splitscore.io.cleanup.numbers import is_number, parse_column_numbers

_UNNAMED_PREFIXES = ("Unnamed: ", "...1")  # the names that pandas and readr generate


def reject_duplicate_names(table: RawTable, requested_names: Iterable[str | None]) -> None:
    """Raise an error if a name in the options or the model refers to several equal names."""
    name_counts = Counter(filter(None, table.column_names))
    if len(name_counts) == name_counts.total():
        return
    for requested_name in filter(None, requested_names):
        for name in find_matching_names(list(name_counts), requested_name):
            if name_counts[name] > 1:
                pairs = zip(table.column_names, fill_empty_names(table.column_names), strict=True)
                unique_names = quote_values([new for old, new in pairs if old == name])
                raise DataError(
                    "duplicate-columns",
                    t"{table.source_name}: more than one column is named {quote_value(name)}. "
                    t"Rename one in the file, or in an option refer to them as {unique_names}.",
                )


def get_columns_by_name(table: RawTable, requested_names: list[str | None]) -> dict[str, RawColumn]:
    """Return the columns by unique name, without a saved row index or empty unnamed columns."""
    columns: dict[str, RawColumn] = {}
    unique_names = fill_empty_names(table.column_names)
    for name, unique_name, column in zip(
        table.column_names, unique_names, table.columns, strict=True
    ):
        if not name or (name.startswith(_UNNAMED_PREFIXES) and name not in requested_names):
            if _is_empty(column):
                continue
            if not columns and _is_row_index(column):
                table.notes.add("dropped-index", t"Dropped an unnamed first column: a row index.")
                continue
        if not name:
            note = t"Generated a name where the header has none: {{}}."
            table.notes.add_for_column(unique_name, Diagnostic("generated-name", note))
        elif unique_name != name:
            note = t"Numbered the columns that have the same name: {{}}."
            table.notes.add_for_column(unique_name, Diagnostic("numbered-name", note))
        columns[unique_name] = column
    return columns


def _is_empty(column: RawColumn) -> bool:
    if isinstance(column, TypedColumn):
        return bool(np.isnan(column.values).all())
    return not column.to_string_column().strings.strip_whitespace().byte_lengths.any()


def _is_row_index(column: RawColumn) -> bool:
    """Whether `column` numbers the rows with integers, possibly shuffled, filtered or restarted."""
    if isinstance(column, StringColumn) and not is_number(column.strings[0]):
        return False
    values = parse_column_numbers(column)
    if not (np.isfinite(values).all() and (values == values.round()).all()):
        return False
    steps = np.diff(values)
    return bool(2 * np.count_nonzero(steps == 1) > len(steps) or np.diff(np.sort(values)).all())
