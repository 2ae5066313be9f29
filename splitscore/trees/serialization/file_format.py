"""The top-level object of a model file, and the JSON form of dates and fallbacks.

Every release must load the files that earlier releases wrote.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from math import floor
from typing import Annotated, Literal
lazy from decimal import Decimal

from msgspec import Meta, Struct, field

from splitscore.data.schema import ColumnSchema, ParseOptions
from splitscore.formatting import EPOCH, to_datetime
from splitscore.options import AlgorithmName
from splitscore.trees import model

FORMAT_VERSION = 2
FALLBACKS_BY_NAME = {"stop": model.FALLBACK_STOP, "share": model.FALLBACK_FRACTIONAL}

type JsonNode = model.Node[float | str, model.Index | Literal["stop", "share"]]
"""A threshold is a number or an ISO 8601 date, and a negative fallback has a name."""

_MICROSECOND = timedelta(microseconds=1)
_DATE_PATTERN = r"(\d{4}-\d\d-\d\d(?:T\d\d:\d\d:\d\d(?:\.\d{6})?)?)((?<=\.\d{6})\d{1,400})?"


class TargetDetails(Struct):
    """The fields of the target's `ColumnSchema` that `target` and `classes` do not hold."""

    parse_options: ParseOptions = field(name="spelling")
    is_integer: bool = field(name="whole")
    has_missing: bool = field(name="gaps")


class ModelFile(Struct, kw_only=True):
    format_version: int
    algo: AlgorithmName
    target: str
    classes: Sequence[str] | None
    target_column: TargetDetails
    leaves: int
    training: model.TrainingSummary
    evaluation: model.Evaluation | None
    cp_table: Sequence[model.CpTableRow]
    variable_importance: Mapping[str, float]
    class_weights: Sequence[Annotated[float, Meta(gt=0)]]
    class_costs: Sequence[Annotated[float, Meta(gt=0)]] = ()
    positive: str | None = None
    columns: Sequence[ColumnSchema]
    nodes: Sequence[JsonNode]


def format_exact_date(microseconds: float) -> str:
    """Format a date without loss, even if it is the midpoint of two adjacent microseconds."""
    integer_part = floor(microseconds)
    timestamp = to_datetime(integer_part)
    if integer_part == microseconds:
        return timestamp.isoformat().removesuffix("T00:00:00")
    fraction = Decimal(repr(float(microseconds))) - integer_part
    return timestamp.isoformat(timespec="microseconds") + f"{fraction:f}".removeprefix("0.")


def parse_exact_date(text: str) -> float:
    """Invert `format_exact_date`, or raise ValueError."""
    if not (match := re.fullmatch(_DATE_PATTERN, text)):
        raise ValueError(f"{text[:40]!r} is not an ISO 8601 date")
    integer_part = (datetime.fromisoformat(match[1]) - EPOCH) // _MICROSECOND
    return float(integer_part + Decimal("0." + (match[2] or "0")))
