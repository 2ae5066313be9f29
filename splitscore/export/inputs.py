"""How exported code reads each input column. The SQL and the Python share this description."""

import re
from collections.abc import Sequence
from sys import float_info
from typing import Literal

from msgspec import Struct

from splitscore.data.schema import ClockFormat, ColumnSchema, DatePartName, MatchMode
from splitscore.diagnostics import quote_value
from splitscore.errors import DataError
from splitscore.export.python_runtime import DIGIT_PATTERN, NUMBER_PATTERN
from splitscore.features.date_parts import PART_LABELS
from splitscore.schema.label_matching import BOOLEAN_LABELS, build_label_matcher
from splitscore.schema.missing_values import (
    get_label_missing_tokens,
    is_missing_token,
    parse_numeric_tokens,
)

MAX_EXACT_DIGITS = 15
_TOKENS_WITH_DIGITS = "#DIV/0!", "0000-00-00", "0000-00-00 00:00:00", "0000-00-00T00:00:00"


class InputColumn(Struct, frozen=True, omit_defaults=True):
    name: str
    kind: Literal["label", "number", "clock", "date", "part"]
    missing_tokens: Sequence[str] = ()
    """The missing-value tokens that would otherwise be a value or an error."""
    missing_numbers: Sequence[float] = ()
    categories: Sequence[str | None] = ()
    """For a date part, the label of each index, or None if it did not occur in training."""
    match_mode: MatchMode | None = None
    requires_text: Literal["always", "unmatched"] | None = None
    """When a typed value is an error, because its type may have lost the label's spelling."""
    is_boolean: bool = False
    is_plain: bool = False
    """Training needed no normalization, so the SQL reads the column in one short expression."""
    min_bare_percentage: float | None = None
    """If set, `15%` is 15, and a smaller nonzero number without `%` is an error."""
    widens_float32: bool = False
    """A format 1 model was trained on a float32's exact value instead of its decimal value."""
    rejects_period: Literal["in_text", "always"] | None = None
    """When a period is an error, because it was a thousands separator in training."""
    clock: ClockFormat | None = None
    source: str | None = None
    """The date column of `part`."""
    part: DatePartName | None = None


def describe_input(schema: ColumnSchema) -> InputColumn:
    name, options = schema.name, schema.parse_options
    if transform := schema.transform:
        labels = [x if x in schema.categories else None for x in PART_LABELS[transform.part]]
        return InputColumn(
            name, "part", categories=labels, source=transform.source, part=transform.part
        )
    if options.ordinal_levels:
        return _describe_labels(schema.to_label_schema())
    if schema.column_type == "categorical":
        return _describe_labels(schema)
    if options.has_fractions:
        raise DataError(
            "unexportable-column",
            t"Column {quote_value(name)} mixes percentages and fractions, which exported code "
            t"cannot distinguish. Convert it to one scale and fit the tree again.",
        )
    tokens = options.missing_tokens
    is_plain = schema.is_plain and not re.search(DIGIT_PATTERN, "".join(tokens or ()))
    if tokens is None:
        candidates = _TOKENS_WITH_DIGITS[: None if schema.column_type == "date" else 1]
        tokens = tuple(x for x in candidates if schema.has_missing and is_missing_token(x, None))
    if schema.column_type == "date":
        # A timestamp column may have been stored with a time zone.
        return InputColumn(name, "date", tokens, is_plain=is_plain and schema.is_integer)
    if options.clock:
        return InputColumn(name, "clock", tokens, clock=options.clock)
    # A loader stores the text 1.234 as a fraction, which an integer column cannot contain.
    rejects_period: Literal["in_text", "always"] = "always" if schema.is_integer else "in_text"
    # A workbook stores 150% as 1.5. If training read typed percentages, no bare number is safe.
    min_bare_percentage = float_info.max if schema.is_plain else 1
    return InputColumn(
        name,
        "number",
        tokens,
        parse_numeric_tokens(tokens),
        is_boolean=schema.is_boolean,
        is_plain=is_plain and not options.unit and options.decimal != ",",
        min_bare_percentage=min_bare_percentage if options.unit == "%" else None,
        widens_float32=bool(schema.parse_options.is_format_1),
        rejects_period=rejects_period if options.decimal == "," else None,
    )


def _describe_labels(schema: ColumnSchema) -> InputColumn:
    categories, mode = list(schema.categories), schema.parse_options.match_mode
    match_label = build_label_matcher(categories, mode, ())
    tokens = {*get_label_missing_tokens(schema.parse_options.missing_tokens)} - {*categories}
    tokens = {token for token in tokens if match_label(token) is not None}
    return InputColumn(
        schema.name,
        "label",
        sorted(tokens),
        is_plain=schema.is_plain and not tokens,
        categories=categories,
        match_mode=mode,
        requires_text=_find_text_requirement(categories),
    )


def _find_text_requirement(categories: Sequence[str]) -> Literal["always", "unmatched"] | None:
    """A database stores 1.1 and 1.10 as one number, and prints the time 08:30 as 08:30:00."""
    typed_values = [
        float(label) if re.fullmatch(NUMBER_PATTERN, label) else BOOLEAN_LABELS.get(label.lower())
        for label in categories
    ]
    short_values = [
        value for label, value in zip(categories, typed_values, strict=True) if fits_double(label)
    ]
    if None not in typed_values and len({*short_values}) < len(short_values):
        return "always"
    has_lossy_label = any(
        re.fullmatch(r"\d[-+\d:./ TZ]*", label) and (value is None or not fits_double(label))
        for label, value in zip(categories, typed_values, strict=True)
    )
    return "unmatched" if has_lossy_label else None


def fits_double(label: str) -> bool:
    """Return whether a double holds all the digits of `label`."""
    return sum(map(str.isdigit, label.lstrip("0"))) <= MAX_EXACT_DIGITS
