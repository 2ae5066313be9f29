"""C4.5's average over the branches, for a row that a split cannot route."""

from collections.abc import Sequence
from itertools import batched

from sqlglot import exp

from splitscore.export.plan import ExportPlan
from splitscore.export.sql.case_expression import list_next_steps
from splitscore.export.sql.conditions import Conditions
from splitscore.export.sql.layers import Layers
from splitscore.export.sql.writer import Arm, Writer, build_case
from splitscore.trees.model import Model

_MAX_SUM_TERMS = 8
"""Each `+` is a level of an engine's expression tree, so a longer sum is grouped."""


def compute_depth(plan: ExportPlan) -> int:
    depths: dict[int, int] = {}
    for step, split in reversed(list(plan.splits.items())):
        depths[step] = 1 + max(depths.get(child, 0) for child in list_next_steps(split))
    return depths.get(plan.first_step, 0)


def build_average(
    writer: Writer, plan: ExportPlan, conditions: Conditions, value_index: int
) -> exp.Expr:
    """Return one class's probability, or the mean. A subtree is evaluated only if it is reached."""
    zero = writer.build_number(0, is_result=True)
    subtrees = {
        step: writer.build_number(values[value_index], is_result=True)
        for step, values in plan.values.items()
        if values[value_index]
    }
    for step, split in reversed(list(plan.splits.items())):
        is_divided = None if split.fallback_step else conditions.build_condition(step, 0)
        terms: list[exp.Expr] = []
        for child in filter(subtrees.__contains__, list_next_steps(split)):
            condition, term = conditions.build_condition(step, child), subtrees[child]
            if is_divided and child in split.fallback:
                fraction = writer.build_number(split.fallback[child], is_result=True)
                weight = writer.build_fragment(
                    build_case([(is_divided, fraction)], writer.build_number(1))
                )
                condition = writer.build_fragment(exp.Or(this=condition, expression=is_divided))
                term = exp.Mul(this=weight, expression=term)
            terms.append(build_case([(condition, term)], zero))
        if terms:  # Rendering each level now keeps sqlglot's recursion shallow.
            subtrees[step] = writer.build_fragment(_build_sum(terms))
    return subtrees.get(plan.first_step, zero)


def _build_sum(terms: Sequence[exp.Expr]) -> exp.Expr:
    if len(terms) > _MAX_SUM_TERMS:
        return _build_sum([*map(_build_sum, batched(terms, _MAX_SUM_TERMS, strict=False))])
    total = terms[0]
    for term in terms[1:]:
        total = exp.Add(this=total, expression=term)
    return exp.Paren(this=total) if len(terms) > 1 else total


def build_best_class(
    writer: Writer, layers: Layers, model: Model, probabilities: Sequence[exp.Expr]
) -> exp.Expr:
    """Scan the classes in order, as `choose_classes` does. Each needs a layer for its threshold."""
    tolerance = threshold = writer.build_number(model.tie_tolerance, is_result=True)
    arms: list[Arm] = []
    for index, (name, score) in enumerate(zip(model.classes, probabilities, strict=True)):
        if model.class_costs:
            score = exp.Mul(this=score, expression=writer.build_number(model.class_costs[index]))
        is_best = writer.build_fragment(exp.GT(this=score, expression=threshold))
        arms.append((is_best, writer.build_string(name)))
        if index < len(probabilities) - 1:
            case = build_case([(is_best, exp.Add(this=score, expression=tolerance))], threshold)
            threshold = layers.add_helper(len(layers), "class", "threshold", case, "number")
    return build_case(arms[:0:-1], arms[0][1])
