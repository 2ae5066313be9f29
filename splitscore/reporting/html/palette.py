"""One color per class for the whole page, and class distributions as bars and as text."""

from collections.abc import Mapping, Sequence
from heapq import nlargest

from splitscore.formatting import format_class_label, format_percent, format_quantity
from splitscore.reporting.html.markup import escape_text, render_bar, render_segment

MAX_COLORS = 7
"""More colors are hard to distinguish, so the less frequent classes are all gray."""
_SWATCH = '<span class="swatch"><i class="{}"></i><bdi>{}</bdi></span>'


class Palette:
    def __init__(
        self, class_totals: Mapping[str, float], positive_index: int | None = None
    ) -> None:
        self.names, totals = [escape_text(c, 60) for c in class_totals], [*class_totals.values()]
        order = sorted(range(len(totals)), key=lambda k: -totals[k])
        if len(order) == 2 and order[0] == positive_index:
            order.reverse()
        self.minority_class = order[1] if len(order) == 2 else None
        """For a binary target, the positive class, whose rate represents the distribution."""
        if self.minority_class is None:
            self.css_classes = {k: f"c{i}" for i, k in enumerate(order[:MAX_COLORS])}
        else:
            self.css_classes = {self.minority_class: "highlight", order[0]: "neutral"}

    def render_label(self, class_index: int) -> str:
        return _SWATCH.format(self.css_classes.get(class_index, "neutral"), self.names[class_index])

    def render_legend(self) -> str:
        labels = [*map(self.render_label, self.css_classes)]
        if other_count := len(self.names) - len(labels):
            others = format_quantity(other_count, "other class", "other classes")
            labels.append(_SWATCH.format("neutral", others))
        return f'<p class="legend">{" ".join(labels)}</p>'

    def render_stacked_bar(self, counts: Sequence[float]) -> str:
        total, end, segments = sum(counts), 0.0, []
        for k, css_class in self.css_classes.items():
            if counts[k]:
                start, end = end, end + counts[k] / total
                segments.append(render_segment(start, end, css_class))
        if total and end < 0.999:
            segments.append(render_segment(end, 1, "neutral"))
        return render_bar(*segments, css_class="bar stacked")

    def render_percentages(self, counts: Sequence[float], max_count: int = 3) -> str:
        """Render the minority class's rate, or the rates of the `max_count` largest classes."""
        total, classes = sum(counts), [self.minority_class or 0]
        if self.minority_class is None:
            largest = nlargest(max_count + 1, range(len(counts)), counts.__getitem__)
            classes = [k for k in largest if counts[k]]
        labels = [
            f"{format_percent(counts[k] / total)} <bdi>{format_class_label(self.names[k])}</bdi>"
            for k in classes[:max_count]
        ]
        return ", ".join(labels) + ", …" * (len(classes) > max_count)
