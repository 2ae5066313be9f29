"""The statistics of a segment as text, shared by the text and HTML reports."""

from collections.abc import Callable, Sequence

from splitscore.formatting import create_mean_formatter, format_percent, format_quantity
from splitscore.trees.model import Model
from splitscore.trees.rules.segments import MIN_HEADLINE_ROWS, Segment, get_overall_mean

MAX_HEADLINE_CATEGORIES = 6


def create_rate_formatter(model: Model) -> Callable[[float], str]:
    """Return the formatter for a rate of the positive class, or a mean of the target."""
    if model.classes:
        return lambda rate: format_percent(rate, int(0 < rate < 0.0995))
    weight, mean, sum_of_squares = model.target_totals
    return create_mean_formatter(mean, sum_of_squares / weight)


class SegmentFormatter:
    def __init__(self, model: Model, segments: Sequence[Segment]) -> None:
        self.format_mean = create_rate_formatter(model)
        self.overall = self.format_mean(get_overall_mean(model))
        self.mean_name = "rate" if model.classes else "mean"
        self.subject = (
            f'rate of "{model.positive_class}"' if model.classes else f"mean {model.target.name}"
        )
        # A ratio of means that differ in sign, or are negative, is not a multiple.
        self.has_lift = all(s.lift is not None and s.mean >= 0 for s in segments)
        self.has_held_out = any(segment.held_out for segment in segments)

    def format_interval(self, segment: Segment) -> str:
        return " to ".join(map(self.format_mean, segment.interval or ())) or "-"

    def format_lift(self, segment: Segment) -> str:
        return f"{segment.lift or 0:,.{1 if (segment.lift or 0) >= 10 else 2}f}×"

    def format_held_out(self, segment: Segment) -> str:
        if not (held_out := segment.held_out):
            return "-"
        return f"{self.format_mean(held_out.observed)} ({format_quantity(held_out.rows, 'row')})"


def describe_omitted_leaves(model: Model, segments: Sequence[Segment]) -> str:
    """Say if the headline `segments` omit leaves that have training rows."""
    leaf_count = sum(1 for node in model.nodes if node.weight and not node.children)
    return f"Leaves of under {MIN_HEADLINE_ROWS} rows are not ranked." * (
        len(segments) < leaf_count
    )
