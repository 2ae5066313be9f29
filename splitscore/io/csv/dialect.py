"""The delimiter and quoting of delimited text, and their detection from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple

from splitscore.data.string_array import is_single_quoted
from splitscore.diagnostics import Option
from splitscore.errors import DataError, UsageError
from splitscore.io.request import ReadRequest
from splitscore.schema.missing_values import is_missing_token

MAX_COLUMNS = 250_000
MAX_ROW_BYTES = 32 << 20

_DELIMITERS = ",;\t|"
_NAMED_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_EXCEL_SEP_PATTERN = r'(?i)"?sep=([^\w"\n])\W*$'
_DOUBLE_QUOTED_PATTERN = r'"(?:[^"]++|"")*+"'
_FIELD_LIMIT_LOCK = Lock()


class Record(NamedTuple):
    """The fields parsed from `lines[start_line:stop_line]`."""

    fields: list[str]
    start_line: int
    stop_line: int


class Dialect(NamedTuple):
    delimiter: str
    has_backslash_escapes: bool = False
    r"""A quote inside a quoted field is written \", as by R and MySQL."""
    has_single_quotes: bool = False
    min_space_count: int = 0
    """If positive, the columns are aligned: a run of at least this many spaces is one delimiter."""

    @property
    def is_standard(self) -> bool:
        return not self.has_single_quotes and not self.min_space_count

    def to_standard(self) -> Dialect:
        """Return the dialect of the result of `standardize_text`."""
        return Dialect("\t" if self.min_space_count else self.delimiter, self.has_backslash_escapes)

    def standardize_text(self, text: str) -> str:
        """Rewrite single quotes as double quotes and runs of spaces as tabs, on the same lines."""
        if self.has_single_quotes:
            separators = re.escape(self.delimiter) + r"\r\n"
            padding = "" if self.delimiter == " " else " *+"
            end = rf"{padding}(?![^{separators}])"
            quoted = rf"'((?:[^'\\\r\n]++|\\.|''|'(?!{end}))*+)'{end}"
            pattern = rf"(?<![^{separators}]){padding}(?:{_DOUBLE_QUOTED_PATTERN}|{quoted})"
            text = re.sub(pattern, _requote_field, text)
        if self.min_space_count:
            parts = re.split(rf"((?<!\S){_DOUBLE_QUOTED_PATTERN})", text)
            for index in range(0, len(parts), 2):
                part = re.sub(rf"[ \t]{{{self.min_space_count},}}", "\t", parts[index])
                parts[index] = re.sub(r"[ \t]?([\r\n])[ \t]?", r"\1", part)
            text = "".join(parts).lstrip(" \t")
        return text

    def parse_records(self, lines: Sequence[str]) -> list[Record]:
        """Parse `lines` as pyarrow does, omitting blank records."""
        if self.has_backslash_escapes:
            lines = [re.sub(r'(\\\\)|\\"', lambda match: match[1] or '""', line) for line in lines]
        if not self.is_standard:
            lines = list(map(self.standardize_text, lines))
        delimiter = self.to_standard().delimiter
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")
        records, start_line = [], 0
        with _FIELD_LIMIT_LOCK:  # the limit is process-wide, so it is raised only temporarily
            previous_limit = csv.field_size_limit(4 * MAX_ROW_BYTES)
            try:
                for fields in reader:
                    if any(map(str.strip, fields)):
                        records.append(Record(fields, start_line, reader.line_num))
                    start_line = reader.line_num
            finally:
                csv.field_size_limit(previous_limit)
        return records


def _requote_field(match: re.Match[str]) -> str:
    if match[1] is None:
        return match[0]
    field = re.sub(r"""\\([\\'"%])|'(')""", r"\1\2", match[1])
    return '"' + field.replace('"', '""') + '"'


type _Parse = tuple[Dialect, list[Record]]


def detect_dialect(
    lines: list[str], delimiter: str | None, source_name: str, request: ReadRequest
) -> _Parse:
    """Return the dialect under which the most records have the same width, and those records."""
    delimiter = delimiter and _parse_delimiter(delimiter)
    if "sep=" in lines[0].lower() and (match := re.match(_EXCEL_SEP_PATTERN, lines[0])):
        delimiter, lines = delimiter or _parse_delimiter(match[1]), ["\n", *lines[1:]]
    text = "".join(lines)
    # A \" at the end of a field is not evidence: a Windows directory path may end in a backslash.
    has_backslash_escapes = bool(re.search(r'\\"[^,;\t|\n"]', text))
    candidates = [delimiter] if delimiter else [d for d in _DELIMITERS if d in text] or [","]
    # Parsing millions of fields is slow, so the delimiters outside quotes are counted first.
    unquoted_lines = ["".join(line.split('"')[::2]) for line in lines if len(line) >= MAX_COLUMNS]
    if any(line.count(d) >= MAX_COLUMNS for line in unquoted_lines for d in candidates):
        raise DataError(
            "too-many-columns",
            t"{source_name} has more columns than the limit of {MAX_COLUMNS:,}. "
            t"Check that its rows are on separate lines.",
        )
    dialects = [Dialect(candidate, has_backslash_escapes) for candidate in candidates]
    parse = max(((d, d.parse_records(lines)) for d in dialects), key=_score_parse)
    if delimiter == " " or (not delimiter and _score_parse(parse)[0] < len(parse[1])):
        parse = _detect_alignment(lines, parse, is_requested=bool(delimiter))
    has_opening_quote = "'" in text and re.search(r"(?<!\w)'", text)
    if has_opening_quote and not request.keeps_single_quotes:
        parse = _detect_single_quotes(lines, parse)
    return parse


def _detect_alignment(lines: list[str], parse: _Parse, is_requested: bool) -> _Parse:
    """Treat runs of spaces as delimiters if that fits at least as many rows as `parse`."""
    padded_count = sum("  " in line or line.startswith(" ") for line in lines)
    if not padded_count or (not is_requested and 2 * padded_count < len(parse[1])):
        return parse
    dialects = [parse[0]._replace(delimiter=" ", min_space_count=count) for count in (1, 2)]
    aligned = max(((d, d.parse_records(lines)) for d in dialects), key=_score_parse)
    row_count, plain_count = _score_parse(aligned)[0], _score_parse(parse)[0]
    if is_requested:
        return aligned if row_count >= plain_count else parse
    is_table = (
        row_count > 0.8 * len(aligned[1]) if not plain_count else row_count == len(aligned[1])
    )
    return aligned if is_table and row_count > 2 else parse


def _detect_single_quotes(lines: list[str], parse: _Parse) -> _Parse:
    """Accept single quotes if they fit more rows, or enclose a name or a whole column's values."""
    dialect, records = parse
    quoted_dialect = dialect._replace(has_single_quotes=True)
    quoted = quoted_dialect, quoted_dialect.parse_records(lines)
    (row_count, _, width), quoted_count = _score_parse(parse), _score_parse(quoted)[0]
    if quoted_count != row_count:
        return quoted if quoted_count > row_count else parse
    if _score_parse(quoted)[2] != width:
        return quoted
    for name, *fields in zip(*(r.fields for r in records if len(r.fields) == width), strict=True):
        values = [field for field in fields if not is_missing_token(field, None)]
        if is_single_quoted(name) or (values and all(map(is_single_quoted, values))):
            return quoted
    return parse


def _score_parse(parse: _Parse) -> tuple[int, bool, int]:
    dialect, records = parse
    width_counts = Counter(len(fields) for fields, _, _ in records if len(fields) > 1)
    row_count, width = max(((n, width) for width, n in width_counts.items()), default=(0, 1))
    # If a semicolon or tab fits as many rows as the comma, the commas are decimal marks.
    return row_count, dialect.delimiter in ";\t", width


def _parse_delimiter(value: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(value.lower(), value)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n\0':
        message = t"{Option('delimiter')} must be one ASCII character or 'tab', not {value!r}."
        raise UsageError("invalid-delimiter", message)
    return delimiter
