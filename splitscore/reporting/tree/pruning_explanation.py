"""`tree --explain`: the arithmetic by which C4.5 and CART keep or prune each split."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

from splitscore.diagnostics import Option
from splitscore.formatting import format_count, format_float, format_quantity
from splitscore.reporting.terminal import Terminal
from splitscore.reporting.tree.summary import format_message
from splitscore.stats.criteria import compute_gini
from splitscore.trees.model import Model

MAX_TERMS = 8
MAX_TERMINAL_CP_ROWS = 20
C45_TOLERANCE = 0.1
"""C4.5 prefers a leaf unless the subtree's estimated errors are lower by more than this."""


def estimate_errors(weight: float, errors: float, confidence: float) -> float:
    """Return C4.5's upper limit for a leaf's errors, which the kernel does not expose to Python."""
    if weight <= 0:
        return 0.0
    if errors < 1:  # The exact binomial limit at zero errors, interpolated up to one error.
        at_zero: float = weight * (1 - confidence ** (1 / weight))
        return at_zero + (errors and errors * (estimate_errors(weight, 1, confidence) - at_zero))
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, z_score = (errors + 0.5) / weight, -NormalDist().inv_cdf(confidence)
    shrinkage = z_score**2 / weight
    radius = z_score * sqrt(rate * (1 - rate) / weight + shrinkage / (4 * weight))
    return weight * (rate + shrinkage / 2 + radius) / (1 + shrinkage)


def join_terms(terms: Sequence[str]) -> str:
    return " + ".join([*terms[:MAX_TERMS], *["…"] * (len(terms) > MAX_TERMS)])


class ErrorEstimateExplainer:
    def __init__(self, model: Model, confidence: float) -> None:
        self._model, self._confidence = model, confidence
        self._as_leaf = [estimate_errors(n.weight, n.risk, confidence) for n in model.nodes]
        self._after_pruning = self._as_leaf.copy()
        for index in reversed(range(len(model.nodes))):
            if model.nodes[index].children and self._is_kept(index):
                self._after_pruning[index] = self._sum_children(index)

    def explain_node(self, index: int) -> list[str]:
        node, leaf, subtree = self._model.nodes[index], self._as_leaf[index], self._sum_children
        rows, errors = format_count(node.weight), format_count(node.risk)
        terms = join_terms([f"{self._after_pruning[child]:,.2f}" for child in node.children])
        decision = "keeps the split" if self._is_kept(index) else "would replace it by a leaf"
        return [
            f"estimated errors as a leaf: {rows} × U({errors}, {rows}) = {rows} × "
            f"{leaf / node.weight:.4f} = {leaf:,.2f}",
            f"estimated errors of the branches: {terms} = {subtree(index):,.2f}, so pruning "
            f"{decision}",
        ]

    def render_summary(self, terminal: Terminal, show_all: bool) -> list[str]:
        text = (
            t"U(E, N) is the upper confidence limit of the error rate, given E errors in N rows, "
            t"at confidence {self._confidence:g}. A split is kept if it lowers the estimated "
            t"errors by more than {C45_TOLERANCE}. C4.5 may also replace a node by its largest "
            t"branch."
        )
        if (self._model.training.unpruned_leaf_count or 0) > self._model.leaf_count:
            text += t" {Option('prune', False)} shows this for the splits that were pruned."
        return terminal.wrap_paragraph(format_message(text, terminal.format_option))

    def _sum_children(self, index: int) -> float:
        return sum(self._after_pruning[child] for child in self._model.nodes[index].children)

    def _is_kept(self, index: int) -> bool:
        return self._as_leaf[index] > self._sum_children(index) + C45_TOLERANCE


class ComplexityExplainer:
    def __init__(self, model: Model) -> None:
        self._model, self._risks = model, [node.risk for node in model.nodes]
        self._risk_name = "misclassified rows" if model.classes else "sum of squared errors"
        if model.training.uses_gini_risk:
            ginis = compute_gini([node.class_counts for node in model.nodes]).tolist()
            self._risks = [n.weight * gini for n, gini in zip(model.nodes, ginis, strict=True)]
            self._risk_name = "rows × Gini"

    def explain_node(self, index: int) -> list[str]:
        nodes, risks = self._model.nodes, self._risks
        complexity, stack = nodes[index].complexity or 0, [*nodes[index].children]
        leaf_risks = []
        while stack:  # A split of lower complexity is pruned before this one.
            child = nodes[child_index := stack.pop()]
            if child.children and (child.complexity or 0) >= complexity * (1 - 1e-9):
                stack += child.children
            else:
                leaf_risks.append(risks[child_index])
        own, below, root = (format_float(r, 5) for r in (risks[index], sum(leaf_risks), risks[0]))
        count = len(leaf_risks)
        ratio = (risks[index] - sum(leaf_risks)) / (count - 1) / (risks[0] or 1)
        steps = [
            f"risk ({self._risk_name}): {own} as a leaf, {below} with "
            f"{format_quantity(count, 'leaf', 'leaves')}",
            f"complexity = ({own} - {below}) / ({count} - 1) / {root} = {max(ratio, 0):.4g}",
        ]
        if abs(ratio - complexity) > 1e-6 * complexity + 1e-12:
            steps[-1] += f"; {complexity:.4g} with its ancestors and pruned splits counted"
        return steps

    def render_summary(self, terminal: Terminal, show_all: bool) -> list[str]:
        text = (
            "A split's complexity is the risk that its subtree removes per added leaf, as a "
            "fraction of the root's risk. Pruning removes the splits in ascending order of "
            "complexity, which gives these trees:"
        )
        entries = self._model.cp_table
        rows = [["complexity from", "leaves", "risk / root's risk"]]
        rows += [
            [f"{max(entry.cp, 0):.4g}", f"{entry.split_count + 1:,}", f"{entry.relative_error:.4f}"]
            for entry in entries[: None if show_all else MAX_TERMINAL_CP_ROWS]
        ]
        omitted = [f"… and {len(entries) - len(rows) + 1:,} more"] * (len(rows) <= len(entries))
        return [*terminal.wrap_paragraph(text), *terminal.format_table(rows, ">>>"), *omitted]


def create_pruning_explainer(model: Model) -> ErrorEstimateExplainer | ComplexityExplainer | None:
    if confidence := model.training.confidence:
        return ErrorEstimateExplainer(model, confidence)
    return ComplexityExplainer(model) if model.cp_table else None
