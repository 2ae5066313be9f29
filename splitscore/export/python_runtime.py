"""A decision tree, exported by splitscore. It needs only Python 3.11 and its standard library.

`predict(row)` takes a dict from column names to values, in which None is a missing value. The tree
itself is in the tables at the end.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import cache
from math import isfinite
from typing import Any

from splitscore.schema.label_matching import BOOLEAN_LABELS, build_label_matcher

# Text that matches no pattern of its column is an error if it has a digit, and otherwise missing.
DIGIT_PATTERN = "[0-9０-９]"
NUMBER_PATTERN = "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?"
DATE_PATTERN = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
TIME_PATTERN = "[T ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
ZONE_PATTERN = " ?(Z|[-+][0-9]{2}(:?[0-9]{2})?)"
EXPECTED_FORMATS = {
    "label": "text",
    "number": "a plain number",
    "date": "an ISO 8601 date",
    "clock": "a time or duration in its training format, as digits and colons",
}
PERCENT_HINT = "a % sign, because a workbook stores 15% as 0.15"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

CLASSES: list[str]  # empty in regression
COSTS: list[float]  # the score of a class is its probability times its cost
TIE_TOLERANCE: float  # a later class wins only if its score is higher by more than this
COLUMNS: dict[str, dict[str, Any]]
# A date is compared as microseconds since 1970, and a time or duration as seconds.
# A row moves from step to step: n is a key of SPLITS, and -n a key of PREDICTIONS. A split has
# lookups, of which the first that can route the row applies, and a fallback: the fraction of any
# other row that goes to each next step. A lookup is one of:
#   (column, "<" or "<=", thresholds, the step for each threshold and one for higher values)
#   (column, "=", the step for each category, the step for the other categories or None)
FIRST_STEP: int
SPLITS: dict[int, Any]
PREDICTIONS: dict[int, Any]  # a mean, or the probability of each class


def predict(row: Mapping[str, Any]) -> str | float:
    """Return the row's class, or in regression its predicted value."""
    if not CLASSES:
        return float(sum(weight * mean for weight, mean in _traverse_tree(row)))
    best, threshold = CLASSES[0], TIE_TOLERANCE
    for (name, probability), cost in zip(probabilities(row).items(), COSTS, strict=True):
        if probability * cost > threshold:
            best, threshold = name, probability * cost + TIE_TOLERANCE
    return best


def probabilities(row: Mapping[str, Any]) -> dict[str, float]:
    totals = dict.fromkeys(CLASSES, 0.0)
    for weight, prediction in _traverse_tree(row):
        for name, probability in prediction.items():
            totals[name] += weight * probability
    return totals


def _traverse_tree(row: Mapping[str, Any]) -> Iterator[tuple[float, Any]]:
    """Yield the row's fraction and the prediction at each node where the row stops."""
    values: dict[str, Any] = {}
    for name, column in COLUMNS.items():
        if source := column.get("source"):
            values[name] = _compute_date_part(column, values[source])
        else:
            values[name] = _parse_value(name, row[name])
    stack = [(FIRST_STEP, 1.0)]
    while stack:
        step, weight = stack.pop()
        if step < 0:
            yield weight, PREDICTIONS[step]
            continue
        lookups, fallback = SPLITS[step]
        for name, operator, keys, steps in lookups:
            if (value := values[name]) is None:
                continue
            if operator == "=":
                next_step = keys.get(value, steps)
            else:
                next_step = steps[(bisect_right if operator == "<" else bisect_left)(keys, value)]
            if next_step:
                stack.append((next_step, weight))
                break
        else:
            stack += [(child, weight * fraction) for child, fraction in reversed(fallback.items())]


def _parse_value(name: str, value: Any) -> str | float | None:
    """Return a category, a number, or None for a missing value."""
    column = COLUMNS[name]
    if value is None or (isinstance(value, float) and not isfinite(value)):
        return None
    kind, text = column["kind"], str(value).strip()
    try:
        if kind == "label":
            return _match_category(name, value)
        if text in column.get("missing_tokens", ()):
            return None
        if column.get("is_boolean") and text.lower() in BOOLEAN_LABELS:
            return float(BOOLEAN_LABELS[text.lower()])
        if not re.search(DIGIT_PATTERN, text):
            return None
        if kind == "date":
            return _parse_date(text)
        return _parse_clock(column, value) if kind == "clock" else _parse_number(column, value)
    except ValueError as error:
        expected = PERCENT_HINT if error.args == (PERCENT_HINT,) else EXPECTED_FORMATS[kind]
        raise ValueError(f"Column {name!r} needs {expected}, not {value!r}") from None


def _match_pattern(pattern: str, value: Any) -> re.Match[str]:
    if not (match := re.fullmatch(pattern, str(value).strip())):
        raise ValueError
    return match


def _parse_number(column: dict[str, Any], value: Any) -> float | None:
    # Parsing the text gives a float32 its decimal value.
    text = str(value).strip()
    min_bare_percentage = column.get("min_bare_percentage", 0)
    digits = text.rstrip("% ") if min_bare_percentage else text
    number = float(_match_pattern(NUMBER_PATTERN, digits)[0])
    if column.get("widens_float32") and not isinstance(value, str):
        number = float(value)
    if digits == text and 0 < abs(number) < min_bare_percentage:
        raise ValueError(PERCENT_HINT)
    rejects_period = column.get("rejects_period")
    if rejects_period and isinstance(value, str) and "." in text:
        raise ValueError
    if rejects_period == "always" and not number.is_integer():
        raise ValueError
    return number if isfinite(number) and number not in column.get("missing_numbers", ()) else None


def _parse_date(text: str) -> int:
    _match_pattern(f"{DATE_PATTERN}({TIME_PATTERN}({ZONE_PATTERN})?)?", text)
    parsed = datetime.fromisoformat(text[:11] + text[11:].replace(" ", ""))
    return (parsed.replace(tzinfo=parsed.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def _parse_clock(column: dict[str, Any], value: Any) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    match = _match_pattern("([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]([.][0-9]{1,6})?))?", value)
    first, second, third = int(match[1]), int(match[2]), match[3]
    if column["clock"] == "minutes" and third:  # A loader may have read m:ss as a time.
        raise ValueError
    if column["clock"] != "time" and not third:
        return 60 * first + second
    return round(3600 * first + 60 * second + float(third or 0), 6)


def _compute_date_part(column: dict[str, Any], microseconds: int | None) -> Any:
    if microseconds is None:
        return None
    date = _EPOCH + timedelta(microseconds=microseconds)
    index = {"weekday": date.weekday(), "month": date.month - 1, "hour": date.hour}[column["part"]]
    return column["categories"][index]


def _match_category(name: str, value: Any) -> str | None:
    column, index = COLUMNS[name], _get_label_matcher(name)(str(value))
    requires_text = None if isinstance(value, str) else column.get("requires_text")
    if requires_text == "always" or (requires_text and index is None):
        raise ValueError
    return None if index is None else column["categories"][index]


@cache
def _get_label_matcher(name: str) -> Callable[[str], int | None]:
    column = COLUMNS[name]
    return build_label_matcher(
        column.get("categories", ()), column.get("match_mode"), column.get("missing_tokens", ())
    )
