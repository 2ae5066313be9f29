"""The gains and calibration charts, as SVG. A table below each chart has the same values."""

from collections.abc import Callable, Sequence

from splitscore.formatting import format_count, format_percent
from splitscore.reporting.html import markup
from splitscore.reporting.html.markup import render_name, render_row
from splitscore.reporting.tree.segment_stats import create_rate_formatter
from splitscore.trees.model import Evaluation, Model

_LEFT, _TOP, _WIDTH, _HEIGHT = 72, 12, 300, 220


class _DiagonalPlot:
    """A plot whose two axes have the same `ticks`, with the diagonal as its reference."""

    def __init__(self, ticks: Sequence[float], format_tick: Callable[[float], str]) -> None:
        self._low, self._high, self.shapes = ticks[0], ticks[-1], list[str]()
        for tick in ticks:
            (x, y), label = self.get_position(tick, tick), format_tick(tick)
            self.add_line([(self._low, tick), (self._high, tick)], "grid")
            self.shapes += [
                f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{label}</text>',
                f'<text x="{x}" y="{_TOP + _HEIGHT + 17}" text-anchor="middle">{label}</text>',
            ]
        self.add_line([(self._low, self._low), (self._high, self._high)], "diagonal")

    def get_position(self, x: float, y: float) -> tuple[float, float]:
        x, y = (min(max((v - self._low) / (self._high - self._low), 0), 1) for v in (x, y))
        return round(_LEFT + x * _WIDTH, 1), round(_TOP + (1 - y) * _HEIGHT, 1)

    def add_line(self, points: Sequence[tuple[float, float]], css_class: str) -> None:
        text = " ".join("{},{}".format(*self.get_position(x, y)) for x, y in points)
        self.shapes.append(f'<polyline class="{css_class}" points="{text}"/>')

    def add_point(self, x: float, y: float, tooltip: str) -> None:
        x, y = self.get_position(x, y)
        self.shapes.append(f'<circle cx="{x}" cy="{y}" r="4"><title>{tooltip}</title></circle>')

    def render_svg(self, title: str, x_label: str, y_label: str) -> str:
        return (
            f'<svg class="plot" viewBox="0 0 404 274" role="img" aria-label="{title} chart">'
            f'{"".join(self.shapes)}<g text-anchor="middle">'
            f'<text x="{_LEFT + _WIDTH // 2}" y="270">{x_label}</text>'
            f'<text transform="translate(11 {_TOP + _HEIGHT // 2}) rotate(-90)">{y_label}</text>'
            "</g></svg>"
        )


def render_charts(model: Model, evaluation: Evaluation) -> str:
    charts = _render_gains(model, evaluation) + _render_calibration(model, evaluation)
    return charts and f'<div class="charts">{charts}</div>'


def describe_top_rows(model: Model, evaluation: Evaluation) -> str:
    """Return markup that states the gains of the top fifth of the rows."""
    step = min(evaluation.gains, key=lambda step: abs(step.row_fraction - 0.2))
    subject = f"the total {render_name(model.target.name)}"
    if model.positive_class is not None:
        subject = f"all {render_name(model.positive_class)} rows"
    return (
        f"The {format_percent(step.row_fraction)} of rows that the tree ranks highest contain "
        f"<b>{format_percent(step.recall)}</b> of {subject}."
    )


def _render_gains(model: Model, evaluation: Evaluation) -> str:
    if not evaluation.gains:
        return ""
    plot, rows = _DiagonalPlot([i / 5 for i in range(6)], format_percent), []
    plot.add_line([(0, 0), *((s.row_fraction, s.recall) for s in evaluation.gains)], "curve")
    for step in evaluation.gains:
        top, recall = format_percent(step.row_fraction), format_percent(step.recall)
        plot.add_point(step.row_fraction, step.recall, f"Top {top}: {recall}")
        rows.append(render_row(top, recall, f"{step.lift:.2f}×"))
    return _render_chart(
        "Gains",
        f"{describe_top_rows(model, evaluation)} The dashed line is a random order.",
        plot.render_svg("Gains", "Rows, highest prediction first", "Share found"),
        markup.render_table("values", "Gains", ["Top rows", "Share found", "Lift"], rows, 10),
    )


def _render_calibration(model: Model, evaluation: Evaluation) -> str:
    bins, format_mean = evaluation.calibration, create_rate_formatter(model)
    values = [v for b in bins for v in (b.predicted, b.observed)]
    if len(bins) < 2 or min(values) == max(values):
        return ""
    values += [bound for b in bins for bound in b.interval or ()]
    low, high = (0, min(max(values), 1)) if model.classes else (min(values), max(values))
    ticks, rows = markup.choose_ticks(low, high), []
    plot = _DiagonalPlot(ticks, format_percent if model.classes else format_mean)
    for summary in bins:
        predicted, observed = format_mean(summary.predicted), format_mean(summary.observed)
        if summary.interval:
            plot.add_line([(summary.predicted, bound) for bound in summary.interval], "whisker")
        tooltip = f"Predicted {predicted}, observed {observed}"
        plot.add_point(summary.predicted, summary.observed, tooltip)
        interval = " to ".join(map(format_mean, summary.interval or ())) or "-"
        rows.append(render_row(predicted, observed, interval, format_count(summary.rows)))
    name, headers = "rate" if model.classes else "mean", ["Predicted", "Observed", "95% interval"]
    return _render_chart(
        "Calibration",
        f"Held-out rows, grouped by prediction. On the dashed line, the predicted {name} equals "
        "the observed one. Vertical lines are 95% intervals.",
        plot.render_svg("Calibration", f"Predicted {name}", f"Observed {name}"),
        markup.render_table("values", "Calibration", [*headers, "Rows"], rows, len(rows)),
    )


def _render_chart(title: str, caption: str, svg: str, table: str) -> str:
    details = markup.render_details(f"{title} as a table", table)
    return f'<div><h3>{title}</h3>{svg}<p class="note">{caption}</p>{details}</div>'
