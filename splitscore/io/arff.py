"""Read Weka's ARFF format, dense or sparse. The attribute declarations give the column types."""

import codecs
import io
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from splitscore.data.raw_table import RawColumn, RawTable, StringColumn, TypedColumn, take_by_codes
from splitscore.data.string_array import StringArray
from splitscore.diagnostics import DiagnosticLog, quote_value
from splitscore.errors import DataError
from splitscore.io.csv.dialect import Dialect
from splitscore.io.csv.layout import Layout, decode_bytes
from splitscore.io.csv.reader import read_rows

_QUOTED = r"""'(?:[^'\\\r\n]|\\.)*+'|"(?:[^"\\\r\n]|\\.)*+\""""
_ATTRIBUTE_PATTERN = (
    rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*"
    rf"(?:(numeric|real|integer|string|date)\b\s*({_QUOTED}|[^\s%]*)|\{{\s*({_QUOTED}|[^,}}]*))"
)
_DIALECT = Dialect(",", has_backslash_escapes=True, has_single_quotes=True)
# Java's date pattern letters. The longer pattern of a letter comes first.
_DATE_DIRECTIVES = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M+": "%m", "d+": "%d", "H+": "%H"},
    **{"h+": "%I", "m+": "%M", "s+": "%S", "S+": "%f", "a": "%p", "[XZ]+": "%z"},
}


class _Attribute(NamedTuple):
    name: str
    type_name: str
    """Empty for a nominal attribute."""
    date_pattern: str
    sparse_default: str
    """The value that a sparse row omits: 0, or the first nominal value."""


def read_arff(data: bytes, source_name: str) -> RawTable:
    text = decode_bytes(data.removeprefix(codecs.BOM_UTF8))[0]
    lines = re.split(r"\r\n?|\n", text)
    attributes, data_start = _parse_header(lines, source_name)
    rows = []
    for line_number, line in enumerate(lines[data_start:], data_start + 1):
        if "%" in line:
            line = re.sub(rf"({_QUOTED})|(?<!\S)%.*", r"\1", line)
        if (line := line.strip()).startswith("{"):
            line = _expand_sparse_row(line, attributes, f"{source_name}, line {line_number}")
        rows.append(line)
    names, body = [attribute.name for attribute in attributes], "\n".join(rows).encode()
    layout = Layout(source_name, _DIALECT, names, len(names), [], data_start + 1, body)
    table = read_rows(io.BytesIO(), layout, DiagnosticLog(), keeps_all_rows=True)
    table.is_untyped_source, table.stored_columns = False, table.columns
    table.columns = [_convert_column(table, i, attribute) for i, attribute in enumerate(attributes)]
    return table


def _parse_header(lines: list[str], source_name: str) -> tuple[list[_Attribute], int]:
    """Return the attributes, and the index of the line after `@data`."""
    attributes: list[_Attribute] = []
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if line.lower().startswith("@data") and attributes:
            return attributes, line_number
        if match := re.match(_ATTRIBUTE_PATTERN, line):
            name, type_name, pattern, first_value = match.groups("")
            default = first_value.strip() or "0"
            attributes.append(_Attribute(_unquote_token(name), type_name.lower(), pattern, default))
        elif line.lower().startswith("@attribute"):
            raise DataError(
                "invalid-arff",
                t"{source_name}, line {line_number}: {quote_value(line)} does not declare a "
                t"numeric, nominal, string or date attribute. Fix or remove it.",
            )
    message = t"{source_name} has no @data line after its @attribute lines. Check the ARFF header."
    raise DataError("invalid-arff", message)


def _unquote_token(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if re.fullmatch(_QUOTED, token) else token


def _expand_sparse_row(line: str, attributes: list[_Attribute], location: str) -> str:
    fields = [attribute.sparse_default for attribute in attributes]
    entry_pattern = rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,{{}}]+)\s*(?:,|$)"
    entries = re.findall(entry_pattern, line[1:-1])
    is_complete = line.endswith("}") and not re.sub(entry_pattern, "", line[1:-1]).strip()
    if not is_complete or any(int(index) >= len(fields) for index, _ in entries):
        expected = t"{{index value, ...}} with indices below {len(fields)}"
        raise DataError("invalid-arff", t"{location}: a sparse row must be {expected}.")
    for index, value in entries:
        fields[int(index)] = value
    return ",".join(fields)


def _convert_column(table: RawTable, index: int, attribute: _Attribute) -> RawColumn:
    column = table.columns[index].to_string_column()
    fields = ["" if field == "?" else field for field in column.strings.strip_whitespace()]
    is_date = attribute.type_name == "date"
    if attribute.type_name in ("", "string") or (is_date and not attribute.date_pattern):
        return StringColumn(StringArray.from_strings(fields), column.codes, not is_date)
    parse = _create_date_parser(_unquote_token(attribute.date_pattern)) if is_date else float
    values = np.full(len(fields), np.nan)
    for position, field in enumerate(fields):
        try:
            values[position] = parse(field) if field else np.nan
        except ValueError, re.PatternError:
            raise DataError(
                "invalid-arff",
                t"{table.source_name}, {table.format_lines(column.match_rows(field), 1)}: "
                t"{quote_value(field)} is not a valid value of the {attribute.type_name} "
                t"attribute {quote_value(attribute.name)}. Write ? for a missing value.",
            ) from None
    return TypedColumn("date" if is_date else "numeric", take_by_codes(values, column.codes))


def _create_date_parser(java_pattern: str) -> Callable[[str], float]:
    directives = list(_DATE_DIRECTIVES.values())
    pattern = re.sub(
        "|".join(f"({letters})" for letters in _DATE_DIRECTIVES) + "|'([^']*)'",
        lambda match: [*directives, match[0][1:-1]][(match.lastindex or 0) - 1],
        java_pattern,
    )

    def parse_date(field: str) -> float:
        moment = datetime.strptime(field, pattern)
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)

    return parse_date
