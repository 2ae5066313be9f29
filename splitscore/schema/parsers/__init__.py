"""Vectorized parsers for numbers, times and dates. They apply parse options and infer nothing."""

from splitscore.schema.parsers.clocks import parse_clock_pattern
from splitscore.schema.parsers.dates import parse_date_format
from splitscore.schema.parsers.qualified_numbers import parse_qualified_format


def is_value_pattern(pattern: str) -> bool:
    """Return whether a digit pattern is a number, a time, a duration or a date."""
    return bool(
        parse_qualified_format(pattern)
        or parse_date_format(pattern)
        or parse_clock_pattern(pattern)
    )
