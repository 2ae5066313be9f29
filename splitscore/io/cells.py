"""Convert Python values, such as the cells of a workbook, to a raw column. "" is an empty cell."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from splitscore.data.raw_table import StringColumn, TypedColumn, shift_decimal_point
from splitscore.data.schema import ColumnSchema
from splitscore.io.arrow import convert_objects
from splitscore.options import ReadOptions
from splitscore.schema.missing_values import STANDARD_TOKENS
from splitscore.schema.parsers.digit_patterns import get_digit_pattern
from splitscore.schema.parsers.numbers import parse_number_format


class Percentage(float):
    """A fraction that a workbook displays as a percentage."""


def format_cell(cell: Any) -> str:
    """Return the text of a cell. A workbook stores the class label 1 as the float 1.0."""
    if isinstance(cell, Percentage):
        return f"{Decimal(repr(float(cell))).scaleb(2):f}%"
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell).total_seconds(), 60)
        text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".rstrip("0").rstrip(".")
        return "-" * (cell < timedelta()) + text
    return str(cell)


def convert_cells(
    cells: Sequence[Any], options: ReadOptions, text: StringColumn | None = None
) -> StringColumn | TypedColumn:
    """Return a typed column if the cells have one type, and else their text, or `text` if given."""
    types = set(map(type, cells))
    strings = {cell.strip() for cell in cells if type(cell) is str} if str in types else set()
    has_default_tokens = options.missing is None and not options.as_typed
    tokens = STANDARD_TOKENS if has_default_tokens else {""}
    types.discard(str)
    if types and all(string.lower() in tokens for string in strings):
        values = [None if type(cell) is str else cell for cell in cells] if strings else cells
        if (column := _convert_values(values, types)) is not None:
            return column
    if any(issubclass(cell_type, float) for cell_type in types):
        return _format_mixed_cells(cells, strings, options.decimal)
    return convert_objects(list(map(format_cell, cells))) if text is None else text


def convert_format_1_cells(
    cells: Sequence[Any], options: ReadOptions, schema: ColumnSchema
) -> StringColumn | TypedColumn:
    """Convert a workbook's cells for a format 1 model, which was trained without cell formats."""
    if schema.parse_options.unit != "%":
        cells = [float(cell) if isinstance(cell, Percentage) else cell for cell in cells]
    if schema.column_type != "categorical":
        return convert_cells(cells, options)
    return convert_objects([format_cell(c) if isinstance(c, float) else c for c in cells])


def _convert_values(values: Sequence[Any], types: set[type]) -> TypedColumn | None:
    if types <= {int, float, Percentage}:
        if int in types and any(type(value) is int and abs(value) > 2**53 for value in values):
            return None
        numbers = np.array(values, np.float64)
        if Percentage not in types:
            return TypedColumn("numeric", numbers)
        # A cell of the column that lacks the percent format stores a fraction too.
        return TypedColumn("numeric", shift_decimal_point(numbers, 2), "%")
    if types <= {date, datetime} and not any(getattr(value, "tzinfo", None) for value in values):
        dates = np.array(values, "M8[us]")
        return TypedColumn("date", np.where(np.isnat(dates), np.nan, dates.view(np.int64)))
    if types == {timedelta}:
        seconds = [np.nan if value is None else value.total_seconds() for value in values]
        return TypedColumn("numeric", np.array(seconds), "seconds")
    return None


def _format_mixed_cells(cells: Sequence[Any], strings: set[str], mark: str | None) -> StringColumn:
    """Write stored numbers with the decimal mark of the text cells, so that they parse exactly."""
    formats = map(parse_number_format, set(map(get_digit_pattern, strings)))
    marks = {fmt.decimal_mark for fmt in formats if fmt and fmt.decimal_mark}
    mark = mark or ("," if marks == {","} else ".")

    def format_number(cell: float) -> str:
        number, suffix, _ = format_cell(cell).partition("%")
        is_ambiguous = number[-4:-3] == "." and number[-3:].isdigit()  # 1.234 could be 1234
        return number.replace(".", mark) + "0" * is_ambiguous + suffix

    return convert_objects(
        [format_number(cell) if isinstance(cell, float) else format_cell(cell) for cell in cells]
    )
