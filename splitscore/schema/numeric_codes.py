"""Tell numbers from codes that are written in digits, and report the columns that can be either."""

import re

import numpy as np

from splitscore._kernels.arrays import UInt8Array
from splitscore.diagnostics import Diagnostic, DiagnosticLog, Option, quote_value
from splitscore.schema.identifiers.name_hints import get_name_hint, split_name
from splitscore.schema.missing_values import MIN_CONTINUOUS_CARDINALITY
from splitscore.schema.parsers.digit_patterns import DigitPatterns
from splitscore.schema.parsers.numbers import MAX_EXACT_INTEGER, NumberFormats

_MAX_LABEL_COUNT = 100  # a column with more strings is not versions or multiple-choice answers
_ONE_DECIMAL, _PADDED_DECIMAL, _ASCENDING_PAIR, _NOT_A_LIST = 1, 2, 4, 8


def are_long_codes(patterns: DigitPatterns, formats: NumberFormats) -> bool:
    """Return whether the numbers are integers, some of which are too long for a float."""
    if any(fmt and (fmt.has_exponent or not fmt.has_no_marks) for fmt in formats):
        return False
    if patterns.digits.max(initial=0) <= MAX_EXACT_INTEGER:
        return False
    is_number = patterns.expand_mask([*map(bool, formats)])
    return bool((patterns.digits[is_number] > MAX_EXACT_INTEGER).any())


def find_zero_padded_example(patterns: DigitPatterns, formats: NumberFormats) -> str | None:
    """Return a string such as `007`, if there is one and all the numbers are integers."""
    if any(fmt and not fmt.has_no_marks for fmt in formats):
        return None
    indices = (index for index, fmt in enumerate(formats) if fmt and fmt.is_zero_padded)
    return next(map(patterns.get_example, indices), None)


def are_padded_counts(name: str, patterns: DigitPatterns, formats: NumberFormats) -> bool:
    """Return whether zero-padded integers are counts. Codes have one width, and are sparse."""
    if hint := get_name_hint(split_name(name)):
        return hint in ("time", "quantity")
    pairs = [pair for pair in zip(patterns.patterns, formats, strict=True) if pair[1]]
    padded_width = max(len(pattern.strip()) for pattern, fmt in pairs if fmt and fmt.is_zero_padded)
    values = np.unique(patterns.digits[patterns.expand_mask([*map(bool, formats)])])
    if len(values) < MIN_CONTINUOUS_CARDINALITY:
        return False
    exceeds_padding = any(len(pattern.strip()) > padded_width for pattern, _ in pairs)
    return exceeds_padding or bool(2 * len(values) > values[-1] - values[0])


def report_zero_padding(name: str, example: str, is_numeric: bool, notes: DiagnosticLog) -> None:
    message = t"Treated zero-padded numbers as codes in {{}}; {Option('numeric')} orders them."
    if is_numeric:
        message = (
            t"Treated zero-padded numbers as counts in {{}}; {Option('categorical')} keeps them "
            t"as codes."
        )
    notes.add_for_column(name, Diagnostic("zero-padded-numbers", message), quote_value(example))


def get_label_flags(patterns: DigitPatterns) -> UInt8Array:
    """Return each string's evidence, as bit flags, for `may_be_labels`."""
    flags_by_regex = {
        r"\d+\.\d": _ONE_DECIMAL | _NOT_A_LIST,
        r"\d+\.\d\d": _PADDED_DECIMAL | _NOT_A_LIST,
        "9,9": _ASCENDING_PAIR,
        r"9|\D*": 0,
    }
    pattern_flags = [
        next(
            (f for regex, f in flags_by_regex.items() if re.fullmatch(regex, p.strip())),
            _NOT_A_LIST,
        )
        for p in patterns.patterns
    ]
    flags: UInt8Array = np.array(pattern_flags, np.uint8).take(patterns.codes)
    indices = np.flatnonzero(flags & (_PADDED_DECIMAL | _ASCENDING_PAIR))
    tens, ones = np.divmod(patterns.digits[indices] % 100, 10)
    is_confirmed = np.where(
        flags[indices] == _ASCENDING_PAIR, tens < ones, (tens > 0) & (ones == 0)
    )
    flags[indices[~is_confirmed]] = _NOT_A_LIST
    return flags


def may_be_labels(flags: int) -> bool:
    """Return whether a column with these `flags` may be versions (3.9, 3.10) or lists (`1,2`)."""
    # A writer of decimals either keeps or drops every trailing zero.
    return bool(flags & _ONE_DECIMAL and flags & _PADDED_DECIMAL) or flags == _ASCENDING_PAIR


def report_label_like_numbers(name: str, patterns: DigitPatterns, notes: DiagnosticLog) -> None:
    if len(patterns.codes) > _MAX_LABEL_COUNT:
        return
    flags = get_label_flags(patterns)
    if may_be_labels(int(np.bitwise_or.reduce(flags))):
        message = (
            t"Treated {{}} as decimal numbers; if they are versions or lists, "
            t"set {Option('categorical')}."
        )
        example = min(patterns.strings.take(flags & (_PADDED_DECIMAL | _ASCENDING_PAIR) > 0))
        notes.add_for_column(name, Diagnostic("label-like-numbers", message), quote_value(example))
