"""Render blocks as Markdown. User-supplied text cannot produce markup, a link or a mention."""

import re
from collections.abc import Iterable

from splitscore.formatting import escape_control_characters
from splitscore.reporting.ranking.blocks import Block, DefinitionList, Paragraph, Table
from splitscore.reporting.terminal import Cell, to_styled_text

_MARKUP_PATTERN = re.compile(
    r"""[\\`*\[\]|~$&@#]         # special in any position
    | <(?![=\d])                  # an HTML tag
    | (?<![^\W_])_ | _(?![^\W_])  # an underscore, except inside a word
    | :(?=//) | (?<=www)\.        # an autolink""",
    re.VERBOSE | re.IGNORECASE,
)


def render_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_render_block, blocks)) + "\n"


def _escape_cell(cell: Cell) -> str:
    return _MARKUP_PATTERN.sub(r"\\\g<0>", escape_control_characters(to_styled_text(cell).text))


def _render_block(block: Block) -> str:
    match block:
        case Paragraph(text, style):
            return f"**{_escape_cell(text)}**" if style == "bold" else _escape_cell(text)
        case DefinitionList(items):
            return "\n".join(f"- **{_escape_cell(k)}** {_escape_cell(v)}" for k, v in items)
        case Table():
            return _render_table(block)


def _render_table(table: Table) -> str:
    columns = [map(_escape_cell, [column.header, *column.cells]) for column in table.columns]
    header, *rows = map(list, zip(*columns, strict=True))
    for row_index, caption in reversed(table.separators):
        rows.insert(row_index, [""] * len(header))
        rows[row_index][table.name_index] = f"*{caption}*"
    alignments = ["---" if column.alignment == "<" else "--:" for column in table.columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignments, *rows])
