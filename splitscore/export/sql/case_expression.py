"""A tree as a CASE expression.

The branch with the deepest nesting continues its parent's CASE, so a tree of any depth nests at
most log2(leaf count) times.
"""

from collections.abc import Callable

from sqlglot import exp

from splitscore.export.plan import ExportPlan, PlannedSplit, RangeLookup
from splitscore.export.sql.conditions import Conditions
from splitscore.export.sql.writer import Arm, build_case


def list_next_steps(split: PlannedSplit) -> list[int]:
    """Return the steps to which `split` routes a whole row, and 0 if it can divide one."""
    lookup = split.lookups[0]
    branches = (
        lookup.steps
        if isinstance(lookup, RangeLookup)
        else [*lookup.steps.values(), lookup.default_step]
    )
    # The fallback is last: as the ELSE it needs no test for a missing value.
    steps = dict.fromkeys(step for step in branches if step and step != split.fallback_step)
    return [*steps, split.fallback_step]


def build_tree_case(
    plan: ExportPlan, conditions: Conditions, build_result: Callable[[int], exp.Expr]
) -> exp.Expr:
    """`build_result` takes a negative step, or that of the split that divides the row."""
    next_steps: dict[int, list[int]] = {}
    depths: dict[int, int] = {}
    for step, split in reversed(list(plan.splits.items())):
        ordered = next_steps[step] = sorted(list_next_steps(split), key=lambda s: depths.get(s, 0))
        nested_depth = depths.get(ordered[-2], 0) if len(ordered) > 1 else 0
        depths[step] = max(depths.get(ordered[-1], 0), nested_depth + 1)

    def build_subtree(parent: int, step: int) -> exp.Expr:
        arms: list[Arm] = []
        while step > 0:
            parent, (*nested_steps, step) = step, next_steps[step]
            for nested_step in nested_steps:
                condition = conditions.build_condition(parent, nested_step)
                arms.append((condition, build_subtree(parent, nested_step)))
        return build_case(arms, build_result(step or parent))

    return build_subtree(0, plan.first_step)
