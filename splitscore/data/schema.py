"""The schema of a column: its type, its categories and how its strings are parsed.

A saved model holds the msgspec encoding of these structs, so their field order and `rename` maps
are part of the model format.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from splitscore.formatting import ValueType

ColumnType = Literal["categorical", "numeric", "date"]
MatchMode = Literal["exact", "cased", "caseless"]
DecimalMark = Literal[".", ","]
ClockFormat = Literal["time", "duration", "minutes"]
DatePartName = Literal["weekday", "month", "hour"]

MICROSECONDS_PER_DAY = 86_400_000_000
DEFAULT_CENTURY_START = 1969  # as in strptime: 68 is 2068, and 69 is 1969

_DATE_OPTIONS = "day_first", "century_start"
_NUMBER_OPTIONS = (
    *("unit", "decimal", "delimiter", "has_fractions"),
    *("has_magnitudes", "has_intervals", "clock", "ordinal_levels"),
)
_INAPPLICABLE_OPTIONS = {
    "categorical": (*_NUMBER_OPTIONS, *_DATE_OPTIONS),
    "numeric": ("match_mode", *_DATE_OPTIONS),
    "date": ("match_mode", *_NUMBER_OPTIONS),
}


class ParseOptions(
    Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    rename={"match_mode": "match", "has_fractions": "fractions", "missing_tokens": "gaps"},
):
    """How a column's strings map to values. None means that the data did not determine a field."""

    match_mode: MatchMode | None = None
    """How far a label may differ from its category; None is treated as "caseless"."""
    unit: str | None = None
    """The currency or suffix of the numbers. A number with another unit is invalid."""
    decimal: DecimalMark | None = None
    delimiter: str | None = None
    """The field delimiter of the file in which `decimal` was inferred."""
    has_fractions: bool | None = None
    """Among percentages, a number without `%` is a fraction: 0.15 is 15%."""
    has_magnitudes: bool | None = None
    """Some numbers had a suffix as in 125K, so `m` is a million and not a unit."""
    has_intervals: bool | None = None
    """Some numbers were bounds or ranges, such as `<0.5`, `10+` or `900 - 1200`."""
    clock: ClockFormat | None = None
    """The values are seconds. `8:30` is hours and minutes in a "time", else minutes and seconds."""
    day_first: bool | None = None
    century_start: Annotated[int, Meta(ge=1, le=9900)] | None = None
    """The first of the 100 years that a two-digit year can mean; None is treated as 1969."""
    missing_tokens: tuple[str, ...] | None = None
    """The strings that mean a missing value; None selects the default tokens."""
    ordinal_levels: tuple[str, ...] | None = None
    """The labels of an ordinal column, in order. A row's value is the index of its label."""
    is_format_1: bool | None = None
    """The model was first saved in format 1, so typed sources are converted as they were for it."""


def get_integer_step(value_type: ValueType) -> int:
    """Return the spacing of an integer column's values: a day for dates, a minute for times."""
    return MICROSECONDS_PER_DAY if value_type == "date" else 60 if value_type == "time" else 1


class DatePart(Struct, frozen=True, tag="date_part", forbid_unknown_fields=True):
    """Derives a categorical column from the date column `source`; see `features/date_parts.py`."""

    source: str
    part: DatePartName


Transform = DatePart


class ColumnSchema(
    Struct,
    frozen=True,
    rename={
        "column_type": "kind",
        "categories": "levels",
        "parse_options": "spelling",
        "is_integer": "whole",
        "has_missing": "gaps",
    },
):
    """Everything that is needed to encode new values of a column."""

    name: str
    column_type: ColumnType
    categories: Sequence[str] = ()
    parse_options: ParseOptions = ParseOptions()
    is_integer: bool = False
    """Every training value was a multiple of `get_integer_step`, such as a date at midnight."""
    has_missing: bool = False
    """Some training values were missing."""
    transform: Transform | None = None
    """If set, the column is computed from another column instead of being read."""
    is_fraction: bool | None = None
    """Every training value was from -1 to 1. None if not numeric, and in a format 1 model."""
    is_plain: bool = False
    """The source stored every training value as a typed value, a plain number, an ISO 8601 date or
    exactly its category, so exported code needs no normalization. False in a format 1 model."""

    @property
    def value_type(self) -> ValueType:
        """The `value_type` argument of `format_value`."""
        return self.parse_options.ordinal_levels or self.parse_options.clock or self.column_type

    @property
    def is_boolean(self) -> bool:
        """Whether the column is numeric, and reads `true` and `no` as 1 and 0."""
        return self.is_integer and bool(self.is_fraction) and not self.parse_options.ordinal_levels

    def to_label_schema(self) -> ColumnSchema:
        """Return the categorical schema whose codes are the values of this ordinal column."""
        options = ParseOptions(missing_tokens=self.parse_options.missing_tokens)
        levels = self.parse_options.ordinal_levels or ()
        return ColumnSchema(self.name, "categorical", levels, options)

    def __post_init__(self) -> None:
        for option in _INAPPLICABLE_OPTIONS[self.column_type]:
            if getattr(self.parse_options, option) is not None:
                raise ValueError(f"the spelling of a {self.column_type} column cannot set {option}")
