"""Parse formatted numbers: decimal commas, thousands separators, currencies, units, parentheses."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
lazy import pyarrow as pa
lazy from pyarrow import csv

from splitscore._kernels.arrays import Float64Array
from splitscore.data.schema import DecimalMark
from splitscore.data.string_array import StringArray
from splitscore.schema.parsers.digit_patterns import MAX_PATTERN_LENGTH, DigitPatterns

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢£¥₠-₿]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN"
    r"|ZAR|kr\.?|Rs\.?|zł|Kč)"
)
_SHORT_UNIT = r"%|‰|°[CF]?|[kmµ]?g|[kcm]?m|m[²2]|m?[lL]|m?s|min|h|lbs?|oz|ft|kWh?|[KMGT]B"
_NUMBER = re.compile(
    rf"""\s*+(?P<open>\()?(?P<sign>[-+−–])?\s*+(?:(?P<prefix>{_CURRENCY})\s*)?
    (?P<late_open>\()?(?P<late_sign>[-+−–])?
    (?P<magnitude>(?P<digits>[.,]?\d(?:[\d.,]|['’\s](?=\d{{3}}))*)(?P<exponent>[eE][-+]?\d+)?)
    (?P<end_sign>[-−])?\s*(?P<close>\))?
    (?:\s*(?P<suffix>{_CURRENCY}|{_SHORT_UNIT})|\s(?P<word>[^\W\d_][^\s\d]{{0,11}}))?
    \s*+(?P<late_close>\))?\s*+""",
    re.VERBOSE,
)
# The valid digit groupings for each decimal mark. India groups by twos above the thousands.
_MARK_PAIRS: tuple[tuple[DecimalMark, DecimalMark], ...] = ((".", ","), (",", "."))
_GROUPINGS = {
    mark: re.compile(
        rf"(?:\d*|9\d?\d?([{other}'’\s])(?:\d{{3}}\1)*\d{{3}}|9\d?(?:[{other}]\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}](?P<fraction>\d*))?"
    )
    for mark, other in _MARK_PAIRS
}
MAX_EXACT_INTEGER = 2.0**53
_MAX_EXACT_POWER_OF_TEN = 22


class NumberFormat(NamedTuple):
    """The meaning of one digit pattern as a number."""

    fraction_lengths: dict[DecimalMark, int]
    """The number of decimals under each decimal mark for which the pattern is valid."""
    is_negative: bool
    unit: str
    """In lower case and singular, so that `1 year` and `2 Years` have the same unit."""
    magnitude_span: tuple[int, int]
    """The span of the number without its sign and unit."""
    has_exponent: bool
    decimal_mark: DecimalMark | Literal[""]
    """The only decimal mark for which the pattern is valid, or "" if both are."""
    ambiguous_mark: str
    """The mark in 1.234 or 1,234, which may be a thousands separator or a decimal mark."""
    is_zero_padded: bool
    power: int = 0
    """The power of ten of a magnitude suffix. It and `bound` are set in `qualified_numbers`."""
    bound: str = ""
    """The operator in `<0.5`, `≥3` or `10+`."""

    @property
    def has_no_marks(self) -> bool:
        return not self.decimal_mark and not self.ambiguous_mark


NumberFormats = Sequence[NumberFormat | None]
"""One per digit pattern, with None for a pattern that is not a number."""


@lru_cache(4096)
def parse_number_format(pattern: str) -> NumberFormat | None:
    match = len(pattern) <= MAX_PATTERN_LENGTH and _NUMBER.fullmatch(pattern)
    if not match or not set(re.findall(r"\d", match["magnitude"])) <= {"0", "9"}:
        return None
    signs = [sign for sign in match.group("sign", "late_sign", "end_sign") if sign]
    parenthesis_count = pattern.count("(")
    if len(signs) + parenthesis_count > 1 or parenthesis_count != pattern.count(")"):
        return None
    lengths = {
        mark: len(digits["fraction"] or "")
        for mark, grouping in _GROUPINGS.items()
        if (digits := grouping.fullmatch(match["digits"]))
    }
    if not lengths:
        return None
    unit = "".join(filter(None, match.group("prefix", "suffix", "word")))
    return NumberFormat(
        fraction_lengths=lengths,
        is_negative=bool(parenthesis_count) or signs not in ([], ["+"]),
        unit=unit.lower().removesuffix("s") or unit,
        magnitude_span=match.span("magnitude"),
        has_exponent=bool(match["exponent"]),
        decimal_mark=next(iter(lengths)) if len(lengths) == 1 else "",
        ambiguous_mark=max(lengths, key=lengths.__getitem__)
        if len({*lengths.values()}) > 1
        else "",
        is_zero_padded=bool(re.fullmatch(r"0\d+", pattern.strip())),
    )


def get_number_formats(patterns: DigitPatterns, unit: str | None = None) -> NumberFormats:
    """Return each pattern's format. If `unit` is given, a number with another unit is invalid."""
    formats = [parse_number_format(pattern) for pattern in patterns.patterns]
    if unit is None:
        return formats
    return [fmt if fmt and fmt.unit in ("", unit) else None for fmt in formats]


def parse_numbers(
    patterns: DigitPatterns, formats: NumberFormats, decimal: DecimalMark
) -> Float64Array:
    """Return each string's number, or NaN without a format. `decimal` resolves ambiguous marks."""
    pattern_scales, has_inexact_scale = [], False
    for fmt in formats:
        length = fmt.fraction_lengths[fmt.decimal_mark or decimal] if fmt else 0
        is_exact = fmt is None or (not fmt.has_exponent and length <= _MAX_EXACT_POWER_OF_TEN)
        has_inexact_scale |= not is_exact
        scale = 10.0**length if is_exact else np.inf
        pattern_scales.append(np.nan if fmt is None else -scale if fmt.is_negative else scale)
    scales = np.array(pattern_scales).take(patterns.codes)
    # One division of two exact floats is correctly rounded. The rest need a full float parser.
    numbers: Float64Array = patterns.digits / scales
    if has_inexact_scale or patterns.digits.max(initial=0) >= MAX_EXACT_INTEGER:
        inexact_indices = np.flatnonzero(
            np.isinf(scales) | ((patterns.digits >= MAX_EXACT_INTEGER) & ~np.isnan(scales))
        )
        spans = [fmt.magnitude_span if fmt else (0, 0) for fmt in formats]
        uses_comma = np.array(
            [bool(fmt and (fmt.decimal_mark or decimal) == ",") for fmt in formats]
        )
        for mark, uses_mark in ((b".", ~uses_comma), (b",", uses_comma)):
            if len(indices := inexact_indices[uses_mark.take(patterns.codes[inexact_indices])]):
                magnitudes = patterns.take_strings(indices).slice_strings(spans)
                numbers[indices] = np.copysign(_parse_with_arrow(magnitudes, mark), scales[indices])
    return numbers


def _parse_with_arrow(magnitudes: StringArray, decimal_mark: bytes) -> Float64Array:
    deleted_bytes = bytes(set(range(256)) - set(b"0123456789eE+-\n" + decimal_mark))
    lines = magnitudes.join_bytes(b"\n").translate(
        bytes.maketrans(decimal_mark, b"."), deleted_bytes
    )
    table = csv.read_csv(
        pa.py_buffer(lines),
        csv.ReadOptions(column_names=["number"], use_threads=False),
        convert_options=csv.ConvertOptions(column_types={"number": pa.float64()}),
    )
    return np.concatenate([np.from_dlpack(chunk) for chunk in table.column(0).chunks])
