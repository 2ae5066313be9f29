"""Render blocks as text for a terminal or a pipe."""

from collections.abc import Iterable, Sequence

from splitscore.formatting import escape_control_characters, format_list
from splitscore.reporting.ranking.blocks import Block, DefinitionList, Paragraph, Table, TableColumn
from splitscore.reporting.terminal import (
    Cell,
    StyledText,
    Terminal,
    draw_bar,
    get_max_width,
    strip_styles,
    to_styled_text,
    truncate_text,
)

MAX_TERMINAL_ROWS = 40
MIN_NAME_WIDTH = 22
MIN_BAR_WIDTH, DEFAULT_BAR_WIDTH, MAX_BAR_WIDTH = 4, 12, 30


def render_text(blocks: Iterable[Block], terminal: Terminal) -> str:
    lines: list[str] = []
    for block in blocks:
        if lines and (isinstance(block, Table) or not block.is_continuation):
            lines.append("")
        match block:
            case Paragraph(text, style):
                lines += terminal.wrap_paragraph(escape_control_characters(text), style)
            case DefinitionList():
                lines += _render_definitions(block, terminal)
            case Table():
                lines += _render_table(block, terminal)
    return terminal.join_lines(lines)


def _escape_cells(cells: Sequence[Cell]) -> Sequence[Cell]:
    if "".join(strip_styles(cells)).isprintable():
        return cells
    styled_cells = map(to_styled_text, cells)
    return [StyledText(escape_control_characters(text), style) for text, style in styled_cells]


def _render_definitions(definitions: DefinitionList, terminal: Terminal) -> list[str]:
    indent, lines = " " * (2 + get_max_width([term for term, _ in definitions.items])), []
    for cell, text in definitions.items:
        term, style = to_styled_text(cell)
        first_line, *rest = terminal.wrap_paragraph(escape_control_characters(text), indent=indent)
        lines += [terminal.apply_style(term, style) + first_line[len(term) :], *rest]
    return lines


def _render_table(table: Table, terminal: Terminal) -> list[str]:
    row_count, max_width = len(table.columns[0].cells), terminal.width
    limit = min(row_count, MAX_TERMINAL_ROWS) if max_width and table.truncation_hint else row_count
    for wrap_headers in (False, True):
        columns = [
            [*_format_header(column, wrap_headers), *_escape_cells(column.cells[:limit])]
            for column in table.columns
        ]
        widths = [*map(get_max_width, columns)]
        if not max_width or sum(widths) + 2 * len(widths) + DEFAULT_BAR_WIDTH <= max_width:
            break
    kept = _select_columns(table, widths, max_width)
    rows = [*zip(*(columns[i] for i in kept), strict=True)]
    alignments = "".join(table.columns[i].alignment for i in kept)
    upper, lower, *lines = terminal.format_table(rows, alignments, kept.index(table.name_index))

    used_width = sum(widths[i] + 2 for i in kept)
    bar_width = min(max_width - used_width, MAX_BAR_WIDTH) if max_width else DEFAULT_BAR_WIDTH
    for row_index, fraction in enumerate(table.bar_fractions[:limit]):
        if bar_width >= MIN_BAR_WIDTH and (bar := draw_bar(fraction, bar_width)):
            lines[row_index] += "  " + terminal.apply_style(bar, "cyan")
    table_width = min(used_width - 2, max_width or used_width)
    for row_index, caption in reversed(table.separators):
        if row_index < limit:
            separator = "── " + truncate_text(f"{caption} ", (max_width or 999) - 3)
            lines.insert(row_index, terminal.apply_style(separator.ljust(table_width, "─"), "dim"))
    if limit < row_count:
        note = f"… and {row_count - limit:,} more; {table.truncation_hint}."
        lines += terminal.wrap_paragraph(note, "dim")
    if dropped := [column.header for i, column in enumerate(table.columns) if i not in kept]:
        note = f"Widen the terminal or pipe the output to see {format_list(dropped)}."
        lines += terminal.wrap_paragraph(escape_control_characters(note), "dim")
    return [upper, lower, *lines] if get_max_width(rows[0]) else [lower, *lines]


def _format_header(column: TableColumn, wrap: bool) -> list[Cell]:
    """Return two lines. The first is empty unless `wrap` breaks a right-aligned header."""
    text = escape_control_characters(column.header)
    lines = text.rpartition(" ")[::2] if wrap and column.alignment == ">" else ("", text)
    return [StyledText(line, "dim") for line in lines]


def _select_columns(table: Table, widths: Sequence[int], max_width: int | None) -> list[int]:
    """Return the indices to show, dropping columns before names shrink below `MIN_NAME_WIDTH`."""
    min_widths, kept = list(widths), list(range(len(widths)))
    min_widths[table.name_index] = min(widths[table.name_index], MIN_NAME_WIDTH)
    priorities = [(column.drop_priority, i) for i, column in enumerate(table.columns)]
    for priority, index in sorted(priorities, reverse=True):
        if max_width and priority and sum(min_widths[i] + 2 for i in kept) - 2 > max_width:
            kept.remove(index)
    return kept
