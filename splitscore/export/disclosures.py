"""The note on data values that an export contains although no rule of the tree names them."""

from splitscore.diagnostics import Diagnostic, Option
from splitscore.formatting import format_quantity
from splitscore.trees.model import Model, SubsetSplit


def diagnose_surrogate_values(model: Model) -> list[Diagnostic]:
    """List the columns whose categories or thresholds the surrogate splits of `model` contain."""
    categories: dict[str, set[str]] = {}
    for node in model.nodes:
        for surrogate in node.surrogates:
            names = categories.setdefault(surrogate.column, set())
            if isinstance(surrogate.split, SubsetSplit):
                names.update(surrogate.split.left, surrogate.split.right)
    details = [
        (name, format_quantity(len(names), "category", "categories") if names else "thresholds")
        for name, names in sorted(categories.items(), key=lambda item: -len(item[1]))
    ]
    columns = ", ".join(f"{name!r} ({detail})" for name, detail in details)
    message = (
        t"Surrogate splits embed values of these columns in the output: {columns}. "
        t"To omit them, train with {Option('surrogates', 0)}."
    )
    return [Diagnostic("surrogate-values", message)] if columns else []
