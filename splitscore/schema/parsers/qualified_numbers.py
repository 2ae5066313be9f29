"""Parse numbers that may have a magnitude (`125K`), a bound (`<0.5`, `10+`) or a range (`9-12`)."""

import re
from functools import lru_cache

import numpy as np

from splitscore._kernels.arrays import Float64Array
from splitscore.data.schema import ParseOptions
from splitscore.schema.parsers.digit_patterns import MAX_PATTERN_LENGTH, DigitPatterns
from splitscore.schema.parsers.numbers import (
    NumberFormat,
    NumberFormats,
    parse_number_format,
    parse_numbers,
)

_POWERS = {"k": 3, "thousand": 3, "m": 6, "mn": 6, "million": 6, "b": 9, "bn": 9, "billion": 9}
_QUALIFIED_NUMBER = (
    r"(?P<bound>\s*(?:[<>]=?|[≤≥]))?(?P<number>.*\d)"
    rf"(?P<magnitude>\s?(?i:{'|'.join(_POWERS)})\b)?(?P<plus>\+)?(?P<rest>\D*)"
)
_RANGE = r"(?P<low>[^-–]*\d[^-–\d]*?)\s*(?:[-–]|\sto\s)\s*(?P<high>[^-–]*\d[^-–\d]*)"
_BOUND_SCALE = 1000  # a strict bound is offset by this fraction of its last digit


@lru_cache(4096)
def parse_qualified_format(pattern: str, has_magnitudes: bool = False) -> NumberFormat | None:
    """Return the format of a number. Without `has_magnitudes`, `5m` and `300 K` have a unit."""
    plain = parse_number_format(pattern)
    if (plain and not (has_magnitudes and plain.unit)) or len(pattern) > MAX_PATTERN_LENGTH:
        return plain
    if not (match := re.fullmatch(_QUALIFIED_NUMBER, pattern)):
        return plain
    bound, number, magnitude, plus, rest = match.groups("")
    # 12B is more often a seat or an apartment than 12 billion.
    is_conclusive = magnitude in ("k", "K", "M", "bn") or (
        magnitude == "B" and not number.isdigit()
    )
    if not (has_magnitudes or is_conclusive):
        magnitude, rest = "", magnitude + rest
    if not (fmt := parse_number_format(" " * len(bound) + number + rest)):
        return plain
    return fmt._replace(
        power=_POWERS.get(magnitude.strip().lower(), 0),
        bound=bound.strip() or plus,
        is_zero_padded=False,
    )


def get_qualified_formats(patterns: DigitPatterns, options: ParseOptions) -> NumberFormats:
    """Return each pattern's format, or None if it is not a number with the unit of `options`."""
    has_magnitudes, unit = bool(options.has_magnitudes), options.unit
    formats = (parse_qualified_format(pattern, has_magnitudes) for pattern in patterns.patterns)
    return [fmt if fmt and (unit is None or fmt.unit in ("", unit)) else None for fmt in formats]


def parse_qualified_numbers(patterns: DigitPatterns, options: ParseOptions) -> Float64Array:
    """Return each string's number, or NaN. A range is its midpoint, and `<0.5` is 0.4999."""
    formats = get_qualified_formats(patterns, options)
    numbers = _parse_single_numbers(patterns, formats, options)
    matches = [
        None if fmt else match_range(pattern)
        for pattern, fmt in zip(patterns.patterns, formats, strict=True)
    ]
    if any(matches):
        indices = np.flatnonzero(np.array([*map(bool, matches)])[patterns.codes])
        ranges, ends = patterns.take_strings(indices), []
        for group in ("low", "high"):
            spans = [match.span(group) if match else (0, 0) for match in matches]
            end = DigitPatterns.from_strings(ranges.slice_strings(spans))
            ends.append(_parse_single_numbers(end, get_qualified_formats(end, options), options))
        low, high = ends
        numbers[indices] = np.where(low < high, low / 2 + high / 2, np.nan)
    return numbers


@lru_cache(4096)
def match_range(pattern: str) -> re.Match[str] | None:
    """Match two numbers as the groups `low` and `high`. In `10-20K` their magnitudes differ."""
    match = len(pattern) <= MAX_PATTERN_LENGTH and re.fullmatch(_RANGE, pattern)
    if not match:
        return None
    low, high = map(parse_qualified_format, match.groups())
    return match if low and high and bool(low.power) == bool(high.power) else None


def _parse_single_numbers(
    patterns: DigitPatterns, formats: NumberFormats, options: ParseOptions
) -> Float64Array:
    decimal = options.decimal or "."
    numbers = parse_numbers(patterns, formats, decimal)
    for index, fmt in enumerate(formats):
        direction = {"<": -1, ">": 1}.get(fmt.bound, 0) if fmt else 0
        if not fmt or not (fmt.power or direction):
            continue
        mask = patterns.codes == index
        if fmt.has_exponent:
            scaled = numbers[mask] * 10.0**fmt.power
            numbers[mask] = scaled + direction * abs(scaled) / _BOUND_SCALE
        else:  # in integers, so that 1.1M is exactly 1,100,000
            scale = 10.0 ** fmt.fraction_lengths[fmt.decimal_mark or decimal]
            integers = np.rint(numbers[mask] * scale) * 10.0**fmt.power
            numbers[mask] = (integers * _BOUND_SCALE + direction) / (scale * _BOUND_SCALE)
    return numbers
