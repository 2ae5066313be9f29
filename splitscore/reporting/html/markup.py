"""HTML and SVG primitives for the sections.

A parameter named `text` is escaped here; every other string must already be markup.

Bars are SVG for two reasons: their sizes are attributes, which the Content-Security-Policy allows
while it forbids inline styles, and they print where backgrounds do not. Screen readers skip them,
because each bar's value is also written as text.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape
from math import ceil, floor, log10

from splitscore.formatting import create_mean_formatter as create_mean_formatter
from splitscore.formatting import escape_control_characters, format_count

SMALL_SAMPLE_ROWS = 30
SMALL_SAMPLE_NOTE = f"† marks an unreliable estimate from fewer than {SMALL_SAMPLE_ROWS} rows."
MAX_ROWS_PER_DETAILS = 500

_RTL = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff"
# A name continues over punctuation that a word follows, over a space that a number or another
# right-to-left word follows, and over its own parentheses. A comma or an operator ends it.
_RIGHT_TO_LEFT_NAME = re.compile(
    rf"([{_RTL}](?:[\w{_RTL}]|[-./'\"\u200c\u200d](?=\w)| (?:[-/] )?(?=[\d{_RTL}])"
    rf"| ?\([{_RTL}][^()]{{0,40}}\))*+)"
)


def escape_text(text: str, max_length: int | None = None) -> str:
    """Return markup that displays `text` literally, truncated to `max_length` characters.

    Each right-to-left name is isolated, or it would reorder the operators and numbers beside it.
    """
    if max_length is not None and len(text) > max_length:
        text = text[:max_length] + "…"
    if text.isascii():
        return escape_attribute(text)
    pieces = map(escape_attribute, _RIGHT_TO_LEFT_NAME.split(text))
    return "".join(f"<bdi>{piece}</bdi>" if i % 2 else piece for i, piece in enumerate(pieces))


def escape_attribute(text: str) -> str:
    """Escape `text` for an attribute or the page's title, which cannot contain elements."""
    return escape(escape_control_characters(text))


def render_name(text: str) -> str:
    return f"<b>{escape_text(text, 100)}</b>"


def render_paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape_text(text)}</p>" for text in texts)


def render_note(*texts: str) -> str:
    """Render the non-empty `texts` as one footnote."""
    text = " ".join(filter(None, texts))
    return f'<p class="note">{escape_text(text)}</p>' if text else ""


def render_warnings(texts: Iterable[str]) -> str:
    return "".join(f'<p class="warning"><b>Warning:</b> {escape_text(t)}</p>' for t in texts)


def mark_small_sample(weight: float, min_weight: float = SMALL_SAMPLE_ROWS) -> str:
    return '<abbr title="small sample">†</abbr>' if weight < min_weight else ""


def render_count(weight: float, min_weight: float = SMALL_SAMPLE_ROWS) -> str:
    return format_count(weight) + mark_small_sample(weight, min_weight)


def render_segment(start: float, end: float, css_class: str) -> str:
    """Render part of a bar. `start` and `end` are fractions of its length, in either order."""
    geometry = f'x="{min(start, end):.1%}" width="{abs(end - start):.1%}"'
    return f'<rect class="{css_class}" {geometry} height="100%"/>'


def render_reference_line(position: float) -> str:
    return f'<line x1="{position:.1%}" x2="{position:.1%}" y1="-30%" y2="130%"/>'


def render_bar(*shapes: str, css_class: str = "bar") -> str:
    return f'<svg class="{css_class}" height="12" aria-hidden="true">{"".join(shapes)}</svg>'


def render_axis(low: str, high: str) -> str:
    return f'<span class="axis"><span>{low}</span> <span>{high}</span></span>'


def choose_axis_limit(max_value: float) -> float:
    """Return a round number that is at least `max_value`."""
    if max_value <= 0:
        return 1.0
    unit = 10.0 ** floor(log10(max_value))
    return next(step * unit for step in (1, 2, 3, 4, 5, 6, 8, 10, 20) if step * unit >= max_value)


def choose_ticks(low: float, high: float) -> list[float]:
    """Return two to seven round, evenly spaced values that span `low` to `high`."""
    unit = 10.0 ** floor(log10((high - low) / 5))
    step = next(m * unit for m in (1, 2, 5, 10) if 5.001 * m * unit >= high - low)
    return [i * step for i in range(floor(low / step), ceil(high / step) + 1)]


def render_row(header: str, *cells: str) -> str:
    return f'<tr><th scope="row">{header}</th><td>{"</td><td>".join(cells)}</td></tr>\n'


def render_table(
    css_class: str, title_text: str, headers: Sequence[str], rows: Sequence[str], visible_count: int
) -> str:
    """Show `visible_count` rows, and collapse the rest in chunks that are laid out on demand."""
    title, header = (
        escape_attribute(title_text),
        "".join(f'<th scope="col">{h}</th>' for h in headers),
    )

    def render_chunk(start: int, end: int) -> str:
        return (
            f'<table class="{css_class}" aria-label="{title}"><thead><tr>{header}</tr></thead>\n'
            f"<tbody>{''.join(rows[start:end])}</tbody></table>"
        )

    chunks = [render_chunk(0, visible_count)]
    for start in range(visible_count, len(rows), MAX_ROWS_PER_DETAILS):
        end = min(start + MAX_ROWS_PER_DETAILS, len(rows))
        label = f"{title}: {start + 1:,} to {end:,} of {len(rows):,}"
        chunks.append(render_details(label, render_chunk(start, end)))
    return "".join(chunks)


def render_details(label: str, body: str) -> str:
    return f'<details class="collapsible"><summary>{label}</summary>{body}</details>'


def render_scroll_area(label: str, body: str) -> str:
    """Make `body` scroll horizontally on a narrow screen, also by keyboard."""
    return f'<div class="scroll" role="group" aria-label="{label}" tabindex="0">{body}</div>'
