"""Inspect the XML of an XLSX sheet for what calamine omits: number formats and sparsity."""

import io
import posixpath
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

# calamine allocates 32 bytes for every cell of a sheet's bounding box, and aborts if that fails.
_MAX_DENSE_CELLS, _MAX_CELLS_PER_STORED_CELL = 1 << 22, 50
_BUILTIN_PERCENT_FORMATS = {"9", "10"}
_REFERENCE_PATTERN = rb"""( r=["'])([A-Z]*)(\d+)"""


class SheetXml(NamedTuple):
    """Coordinates are zero-based, and refer to the sheet in `workbook_data`."""

    workbook_data: bytes
    """The workbook, in which a sparse sheet has lost its runs of empty rows and columns."""
    percent_cells: list[tuple[int, int]]
    row_numbers: list[int] | None = None
    """The original number of each row, if the sheet was compacted."""


def inspect_sheet(data: bytes, sheet_name: str) -> SheetXml:
    if not data.startswith(b"PK"):
        return SheetXml(data, [])
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if (path := _find_sheet_path(archive, sheet_name)) is None:
            return SheetXml(data, [])
        xml, row_numbers = archive.read(path), None
        if compacted := _compact_sheet(xml):
            xml, row_numbers = compacted
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as copy:
                for name in dict.fromkeys(archive.namelist()):
                    if name == path or "worksheets/" not in name:
                        copy.writestr(name, xml if name == path else archive.read(name))
            data = buffer.getvalue()
        return SheetXml(data, _find_percent_cells(archive, xml), row_numbers)


def _find_sheet_path(archive: zipfile.ZipFile, sheet_name: str) -> str | None:
    paths = ["xl/workbook.xml", "xl/_rels/workbook.xml.rels"]
    if not set(paths) <= set(archive.namelist()):
        return None
    workbook, relationships = (ElementTree.fromstring(archive.read(path)) for path in paths)
    targets = {item.get("Id"): item.get("Target", "") for item in relationships}
    for sheet in workbook.iterfind(".//{*}sheet"):
        for key, value in sheet.items():
            if sheet.get("name") == sheet_name and key.endswith("}id"):
                path = posixpath.normpath(posixpath.join("/xl", targets.get(value, "")))[1:]
                return path if path in archive.namelist() else None
    return None


def _compact_sheet(xml: bytes) -> tuple[bytes, list[int]] | None:
    """Renumber the cells without the unused columns and rows, if they dominate the sheet."""
    letters = set(re.findall(rb""" r=["']([A-Z]+)""", xml))
    last_reference = re.search(
        _REFERENCE_PATTERN, xml[xml.rfind(b" r=", 0, xml.rfind(b"sheetData")) :]
    )
    width = max(map(_parse_column_letters, letters), default=0) + 1
    area = width * int(last_reference[3]) if last_reference else 0
    if area <= max(_MAX_DENSE_CELLS, _MAX_CELLS_PER_STORED_CELL * xml.count(b" r=")):
        return None
    used_rows = {int(number) for _, _, number in re.findall(_REFERENCE_PATTERN, xml)}
    # One empty row stays after each used row, because it separates a table from its footnotes.
    row_numbers = sorted(used_rows | {number + 1 for number in used_rows})
    new_rows = {number: index for index, number in enumerate(row_numbers, 1)}
    ordered_letters = sorted(letters, key=_parse_column_letters)
    new_letters = {old: _format_column_letters(i) for i, old in enumerate(ordered_letters)}

    def renumber_reference(match: re.Match[bytes]) -> bytes:
        row_number = new_rows.get(int(match[3]), int(match[3]))
        return b"%s%s%d" % (match[1], new_letters.get(match[2], match[2]), row_number)

    def renumber_range(match: re.Match[bytes]) -> bytes:
        return re.sub(rb"""(["':])([A-Z]+)(\d+)""", renumber_reference, match[0])

    xml = re.sub(_REFERENCE_PATTERN, renumber_reference, xml)
    return re.sub(rb"(?:mergeCell|dimension) ref=[^>]*", renumber_range, xml), row_numbers


def _find_percent_cells(archive: zipfile.ZipFile, xml: bytes) -> list[tuple[int, int]]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_ids = _BUILTIN_PERCENT_FORMATS | {
        item.get("numFmtId")
        for item in styles.iterfind("{*}numFmts/{*}numFmt")
        # A quoted or escaped % is a literal suffix, which does not scale the number.
        if "%" in re.sub(r'"[^"]*"|[\\_*].|\[[^]]*]', "", item.get("formatCode", ""))
    }
    cell_formats = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    style_ids = [b"%d" % i for i, item in cell_formats if item.get("numFmtId") in format_ids]
    if not style_ids:
        return []
    pattern = rb"""[<:]c(?=[^>]* s=["'](?:%s)["'])[^>]* r=["']([A-Z]+)(\d+)""" % b"|".join(
        style_ids
    )
    return [(int(row) - 1, _parse_column_letters(c)) for c, row in re.findall(pattern, xml)]


def _parse_column_letters(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number - 1


def _format_column_letters(index: int) -> bytes:
    prefix = _format_column_letters(index // 26 - 1) if index >= 26 else b""
    return prefix + bytes([ord("A") + index % 26])
