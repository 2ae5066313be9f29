"""Select a sheet of a workbook and load its cells."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from splitscore.data.column_names import find_matching_names, normalize_name
from splitscore.diagnostics import DiagnosticLog, Option, quote_value, quote_values
from splitscore.errors import DataError, UsageError
from splitscore.io.cells import Percentage
from splitscore.io.workbook.xlsx import inspect_sheet

_HEADER_SEARCH_ROWS = 30

type CellRange = tuple[tuple[int, int], tuple[int, int]]


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    row_numbers: Sequence[int]
    merged_ranges: list[CellRange]

    def fill_merged_cells(self, first_row: int) -> None:
        """Copy each merged value down its range, for the ranges from `first_row` on.

        A horizontal merge is a label or a note, which is no value of the other columns.
        """
        for (top, left), (bottom, _) in self.merged_ranges:
            if first_row <= top < len(self.rows) and left < len(self.rows[top]):
                for row in self.rows[top + 1 : bottom + 1]:
                    row[left] = self.rows[top][left]


def load_sheet(
    data: bytes,
    source_name: str,
    requested_sheet: str | None,
    expected_names: Sequence[str],
    notes: DiagnosticLog,
) -> Sheet:
    """Load the requested sheet, or else the first whose table has the most `expected_names`."""
    expected = set(map(normalize_name, expected_names))

    def score_sheet(sheet: Sheet) -> tuple[int, bool, bool]:
        head = sheet.rows[:_HEADER_SEARCH_ROWS]
        match_counts = (len(expected & {normalize_name(str(cell)) for cell in row}) for row in head)
        filled_counts = [len(row) - row.count("") for row in head if any(row)]
        is_table = len(filled_counts) > 1 and max(filled_counts) > 1
        return max(match_counts) if is_table else 0, is_table, len(filled_counts) >= 10

    with _report_workbook_errors(source_name):
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
            names = _list_candidate_sheets(workbook, source_name, requested_sheet)
        name = names[0]
        if len(names) > 1:
            heads = (_read_sheet(data, name, _HEADER_SEARCH_ROWS) for name in names)
            name = max(heads, key=score_sheet).name
        sheet = _read_sheet(data, name)
    if others := quote_values([other for other in names if other != name]):
        note = t"Read the sheet {quote_value(name)}; {Option('sheet')} selects from {others}."
        notes.add("default-sheet", note)
    return sheet


def _read_sheet(data: bytes, name: str, max_row_count: int | None = None) -> Sheet:
    """With `max_row_count`, return only that many rows of the used range."""
    xml = inspect_sheet(data, name)
    with CalamineWorkbook.from_filelike(io.BytesIO(xml.workbook_data)) as workbook:
        if max_row_count:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            return Sheet(name, sheet.to_python(nrows=max_row_count), (), [])
        try:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            merged_ranges = sheet.merged_cell_ranges
        except MergedCellsNotSupported:  # OpenDocument
            sheet, merged_ranges = workbook.get_sheet_by_name(name, load_merged_cells=False), []
        rows = sheet.to_python(skip_empty_area=False)
    for row, column in xml.percent_cells:
        if row < len(rows) and column < len(rows[row]) and type(rows[row][column]) in (int, float):
            rows[row][column] = Percentage(rows[row][column])  # type: ignore[arg-type]
    return Sheet(name, rows, xml.row_numbers or range(1, len(rows) + 1), merged_ranges)


@contextmanager
def _report_workbook_errors(source_name: str) -> Iterator[None]:
    """Convert parse errors and Rust panics, which derive from `BaseException`, to `DataError`."""
    try:
        yield
    except BaseException as error:
        is_parse_error = isinstance(error, CalamineError | ParseError | OverflowError)
        if not is_parse_error and type(error).__name__ != "PanicException":
            raise
        reason = quote_value(str(error))
        message = t"{source_name} is not a readable workbook ({reason}). Save it as CSV."
        raise DataError("unreadable-workbook", message) from None


def _list_candidate_sheets(
    workbook: CalamineWorkbook, source_name: str, requested_sheet: str | None
) -> list[str]:
    """Return the sheet requested by name or number, or else all visible sheets."""
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if not names:
        raise DataError("empty-file", t"{source_name} is an empty workbook.")
    if requested_sheet is None:
        return [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible] or names
    by_number = [name for number, name in enumerate(names, 1) if str(number) == requested_sheet]
    if matches := find_matching_names(names, requested_sheet) or by_number:
        return matches[:1]
    raise UsageError(
        "unknown-sheet",
        t"{source_name} has no sheet {requested_sheet!r}. "
        t"Set {Option('sheet')} to one of {quote_values(names, 12)}.",
    )
