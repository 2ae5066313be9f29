"""Detect leading rows that describe the columns: units, survey questions or type declarations."""

import re

from splitscore.data.raw_table import RawColumn, RawTable
from splitscore.io.cleanup.numbers import MAX_SAMPLE_COLUMNS, get_field, get_fields, is_number
from splitscore.io.csv.header import is_continuous, is_number_or_date
from splitscore.schema.missing_values import is_missing_token

_MAX_METADATA_ROWS, _SAMPLE_ROWS, _MIN_ROWS_PER_CATEGORY = 5, 100, 4
# A bracketed unit, JSON, a question, a sentence, or one of Orange's column types.
_DESCRIPTION_PATTERN = r"[\[({].*[\])}]|.+\?|\S+( \S+){3,}|[cdst]|continuous|discrete|string"


def count_metadata_rows(table: RawTable) -> int:
    """Return how many leading rows fit no typed column, and contradict enough of them."""
    columns = table.columns[:MAX_SAMPLE_COLUMNS]
    for row in range(row_limit := max(0, min(_MAX_METADATA_ROWS, table.row_count - 2))):
        # One placeholder such as TBD scores 1. A row that follows metadata needs less evidence.
        if _score_row(columns, row) < (0.5 if row else 2):
            return row
    return row_limit


def _score_row(columns: list[RawColumn], row: int) -> float:
    """Return the evidence that `row` is metadata, or 0 if any of its values fits its column."""
    if any(is_number_or_date(get_field(column, row)) for column in columns):
        return 0
    fields = [get_field(column, row) for column in columns]
    if set(fields) == {"", "-"}:  # the units of dimensionless columns
        return 2
    score = 0.0
    for column, field in zip(columns, fields, strict=True):
        if is_missing_token(field, None):
            continue
        below = get_fields(column, slice(row + 1, row + 1 + _SAMPLE_ROWS))
        if field in below:
            return 0
        factor = 2 if re.fullmatch(_DESCRIPTION_PATTERN, field) or is_number(f"1{field}") else 1
        if is_continuous(below):
            score += factor
        elif len(below) >= _MIN_ROWS_PER_CATEGORY * len(set(below)):
            if column.to_string_column().match_rows(field)[row + 1 :].any():
                return 0
            score += factor / 2
    return score
