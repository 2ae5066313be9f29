"""Feature importance as table cells, shared by the text and HTML reports."""

from typing import NamedTuple

from splitscore.formatting import format_fixed, format_float
from splitscore.trees.model import Model


class Importance(NamedTuple):
    """A column's impurity decrease, as fractions of that of all primary splits."""

    column: str
    splits: float
    surrogates: float
    """From the splits that the column can stand in for, scaled by its adjusted agreement."""


def list_importances(model: Model) -> list[Importance]:
    """Return the columns in descending order of `splits`, then of `surrogates`."""
    gains = {schema.name: [0.0, 0.0] for schema in model.columns.values()}
    used: set[str] = set()
    for node in model.nodes:
        if node.split:
            used.add(node.column)
            gains[node.column][0] += node.improvement
            for surrogate in node.surrogates:
                used.add(surrogate.column)
                gains[surrogate.column][1] += node.improvement * surrogate.adjusted_agreement
    total = sum(gain for gain, _ in gains.values()) or 1
    rows = [
        Importance(name, a / total, b / total) for name, (a, b) in gains.items() if name in used
    ]
    return sorted(rows, key=lambda row: (-row.splits, -row.surrogates))


def describe_importance(has_surrogates: bool) -> str:
    text = "Importance is a column's percentage of the total gain of all splits."
    return text + has_surrogates * (
        " As a surrogate, a column only routes rows with a missing value; its percentage is the "
        "gain that it could reproduce."
    )


def format_permutation_importances(model: Model) -> tuple[str, dict[str, str]]:
    """Return a header, and the held-out loss from permuting each column."""
    if (evaluation := model.evaluation) is None:
        return "", {}
    if losses := evaluation.skill_importance:
        return "skill lost if shuffled", {name: format_fixed(x, 3) for name, x in losses.items()}
    losses = evaluation.permutation_importance
    if model.classes:
        cells = {name: f"{100 * loss:z.1f} points" for name, loss in losses.items()}
        return "accuracy lost if shuffled", cells
    return "RMSE added if shuffled", {name: format_float(x, 3) for name, x in losses.items()}
