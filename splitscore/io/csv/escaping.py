"""Quote CSV fields, and escape those that a spreadsheet would evaluate as formulas."""

import re
from collections.abc import Iterable, Sequence

_FORMULA_PREFIX = re.compile(r"\s*[-+=@＝＋－＠]")
# A sign before digits and punctuation calls no function: -3.2e5, -$1,200.50, +1 (555) 010-2345.
_SAFE_SIGNED_VALUE = re.compile(
    r"\s*+(?:[-+]++|[=@]|[-+]inf(?:inity)?|[-+] ?(?:[A-Z]{3} (?=\d)|[A-Z]{1,2}(?=\$))?"
    r"[-\d\s.,'’()/:%$¢£¥₠-₿]++"
    r"(?:e[-+]?\d+|(?:x|ext\.?) ?\d+|(?<=[\d\s])[^\W\d]{1,4}\.?|°[CF]?)?)\s*",
    re.IGNORECASE,
)


def escape_formula(field: str) -> str:
    """Prefix `field` with an apostrophe if a spreadsheet would evaluate it."""
    is_formula = _FORMULA_PREFIX.match(field) and not _SAFE_SIGNED_VALUE.fullmatch(field)
    return f"'{field}" if is_formula else field


def format_field(field: str, raw: bool) -> str:
    """Quote `field` if CSV requires it. `raw` disables formula escaping."""
    field = field if raw else escape_formula(field)
    return '"' + field.replace('"', '""') + '"' if re.search('[",\r\n]', field) else field


def format_csv_rows(rows: Iterable[Sequence[str]], raw: bool = False) -> str:
    return "".join((",".join(format_field(f, raw) for f in row) or '""') + "\n" for row in rows)
