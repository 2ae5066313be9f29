"""Convert a sheet to a raw table. Its layout is detected from text, and its values stay typed."""

from itertools import compress, islice
from typing import Any

import numpy as np

from splitscore.data.raw_table import RawColumn, RawTable
from splitscore.diagnostics import DiagnosticLog, quote_value
from splitscore.errors import DataError
from splitscore.formatting import format_ranges
from splitscore.io.arrow import convert_objects
from splitscore.io.cells import convert_cells, convert_format_1_cells, format_cell
from splitscore.io.csv.blocks import is_footnote
from splitscore.io.csv.dialect import Record
from splitscore.io.csv.layout import MAX_HEAD_LINES, find_header
from splitscore.io.request import ReadRequest
from splitscore.io.workbook.sheets import Sheet, load_sheet
from splitscore.options import ReadOptions


def read_workbook(
    data: bytes, source_name: str, options: ReadOptions, request: ReadRequest
) -> RawTable:
    notes = DiagnosticLog()
    sheet = load_sheet(data, source_name, options.sheet, request.names, notes)
    filled_indices = (index for index, row in enumerate(sheet.rows) if _get_filled_cells(row))
    if not (head_indices := list(islice(filled_indices, MAX_HEAD_LINES))):
        raise DataError("empty-file", t"{source_name} is empty: it has no data.")
    records = [
        Record(
            list(map(format_cell, sheet.rows[i])), sheet.row_numbers[i] - 1, sheet.row_numbers[i]
        )
        for i in head_indices
    ]
    names, width, data_start = find_header(records, source_name, options, request, notes)
    start = head_indices[data_start - 1] + 1 if data_start else head_indices[0]
    sheet.fill_merged_cells(start)
    names += [""] * (width - len(names))
    stop = _find_footer(sheet, start, names, request.keeps_all_rows, notes)
    rows = sheet.rows[start:stop]
    cell_columns = list(zip(*rows, strict=True)) or [()] * width
    columns: list[RawColumn] = [convert_objects([*map(format_cell, c)]) for c in cell_columns]

    def convert_types(table: RawTable) -> None:
        row_mask = np.full(len(rows), table.source_rows is None)
        if table.source_rows is not None:
            row_mask[table.source_rows] = True
        selectors = row_mask.tolist()
        table.columns = [
            convert_cells(list(compress(cells, selectors)), options, text.to_string_column())
            for cells, text in zip(cell_columns, table.columns, strict=True)
        ]

    return RawTable(
        source_name,
        names,
        columns,
        len(rows),
        notes,
        # Only text cells are evidence of a decimal mark or a date order.
        sample_rows=[[c if type(c) is str else "" for c in row] for row in rows[:MAX_HEAD_LINES]],
        is_untyped_source=True,
        line_runs=np.array([*enumerate(sheet.row_numbers[start:stop])] or [(0, 1)]),
        stored_columns=list(columns),
        convert_types=convert_types,
        convert_format_1=lambda i, schema: convert_format_1_cells(cell_columns[i], options, schema),
    )


def _get_filled_cells(row: list[Any]) -> list[Any]:
    return [cell for cell in row if type(cell) is not str or cell.strip()]


def _find_footer(
    sheet: Sheet, start: int, names: list[str], keeps_all_rows: bool, notes: DiagnosticLog
) -> int:
    """Return the index of the first row of the footer, or the row count if there is none.

    A footer has sentences in single cells, or cells outside the named columns. It starts after an
    empty row or with a footnote.
    """
    stop, note_indices, footer_indices = len(sheet.rows), [], []
    for index in reversed(range(start, len(sheet.rows))):
        cells = _get_filled_cells(sheet.rows[index])
        is_sentence = len(cells) == 1 and " " in str(cells[0]).strip() and type(cells[0]) is str
        is_sentence = is_sentence and not keeps_all_rows and sum(map(bool, names)) > 1
        if _get_filled_cells(list(compress(sheet.rows[index], names))) and not is_sentence:
            break
        note_indices += [index] * bool(cells)
        if (is_sentence and is_footnote(cells[0])) or (note_indices and not cells):
            stop, footer_indices = index, note_indices[::-1]
    if footer_indices:
        location = format_ranges("line", [sheet.row_numbers[index] for index in footer_indices])
        first_cell = quote_value(format_cell(_get_filled_cells(sheet.rows[footer_indices[0]])[0]))
        notes.add("skipped-footer", t"Skipped {location} below the table: {first_cell}.")
    return stop
