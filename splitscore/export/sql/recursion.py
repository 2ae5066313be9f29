"""C4.5's average as a recursive subquery, for a tree beyond the limits of `fractional.py`."""

from collections.abc import Iterable

from sqlglot import exp

from splitscore.export.plan import ExportPlan
from splitscore.export.sql.case_expression import list_next_steps
from splitscore.export.sql.conditions import Conditions
from splitscore.export.sql.writer import Writer, build_case, build_integer
from splitscore.trees.model import Model

# A route is the step that receives the whole row, or for a divided row the split's own step plus
# `offset`. CROSS JOIN fixes SQLite's join order, in which it indexes the right side.
_TRAVERSAL = """(WITH RECURSIVE
  tree_edges (route, child, fraction) AS MATERIALIZED (VALUES {edges}),
  tree_values (step, value_index, amount) AS MATERIALIZED (VALUES {values}),
  tree_paths (step, weight) AS (
    SELECT CAST(-{node} AS INT), CAST(1 AS {double}) WHERE {node} < 0
    UNION ALL
    SELECT e.child, p.weight * e.fraction FROM tree_paths AS p CROSS JOIN tree_edges AS e
    WHERE p.step > 0 AND e.route = {route}
  ),
  tree_totals (value_index, total) AS MATERIALIZED (
    SELECT v.value_index, SUM(p.weight * v.amount) FROM tree_paths AS p CROSS JOIN tree_values AS v
    WHERE v.step = p.step GROUP BY v.value_index
  )"""
_AVERAGE = " SELECT COALESCE(SUM(t.total), 0e0) FROM tree_totals AS t)"
# The classes are scanned in order, as in `choose_classes`.
_BEST_CLASS = """,
  tree_scan (value_index, best, threshold) AS (
    SELECT 0, 0, CAST({tolerance} AS {double})
    UNION ALL
    SELECT s.value_index + 1,
      CASE WHEN t.total{cost} > s.threshold THEN s.value_index ELSE s.best END,
      CASE WHEN t.total{cost} > s.threshold THEN t.total{cost} + {tolerance} ELSE s.threshold END
    FROM tree_scan AS s LEFT JOIN tree_totals AS t ON t.value_index = s.value_index
    WHERE s.value_index < {class_count}
  ) SELECT {label} FROM tree_scan AS s WHERE s.value_index = {class_count})"""


def build_traversal(
    writer: Writer,
    model: Model,
    plan: ExportPlan,
    conditions: Conditions,
    node: exp.Expr,
    value_index: int | None,
) -> exp.Expr:
    """Return the average of a value, or for None the class, of a row divided at node `-node`."""

    def format_rows(rows: Iterable[tuple[int, int, float]]) -> str:
        numbers = ((a, b, writer.build_number(x, is_result=True).this) for a, b, x in rows)
        return ", ".join(f"({a}, {b}, {x})" for a, b, x in numbers)

    def select_by(operand: str, results: Iterable[tuple[int, exp.Expr]]) -> str:
        arms = [(build_integer(key), result) for key, result in results]
        return writer.render_sql(build_case(arms, operand=exp.Var(this=operand)))

    offset, routes = len(model.nodes), []
    edges = [(step, step, 1.0) for step in (*plan.splits, *plan.values)]
    for step, split in plan.splits.items():
        *children, fallback_step = list_next_steps(split)
        arms = [(conditions.build_condition(step, x), build_integer(x)) for x in children]
        routes.append((step, build_case(arms, build_integer(fallback_step or step + offset))))
        edges += [(step + offset, *edge) for edge in split.fallback.items()]
    values = [
        (step, index, value)
        for step, node_values in plan.values.items()
        for index, value in enumerate(node_values)
        if value and value_index in (None, index)
    ]
    costs = [*enumerate(map(writer.build_number, model.class_costs))]
    return writer.fill_template(
        _TRAVERSAL + (_BEST_CLASS if value_index is None else _AVERAGE),
        node=node,
        edges=format_rows(edges),
        values=format_rows(values or [(0, 0, 0)]),
        route=select_by("p.step", routes),
        double=writer.dialect.double_type,
        tolerance=writer.build_number(model.tie_tolerance, is_result=True),
        cost=f" * {select_by('s.value_index', costs)}" if costs else "",
        class_count=str(len(model.classes)),
        label=select_by("s.best", enumerate(map(writer.build_string, model.classes))),
    )
