"""Export a model as a Python module: the source of `python_runtime.py`, then its lookup tables.

Unlike nested `if` statements, tables have no depth limit and can route a row to several branches.
"""

import ast
from collections.abc import Iterator
from inspect import getsource

from msgspec import to_builtins

from splitscore.export import python_runtime
from splitscore.export.plan import RangeLookup, build_export_plan
from splitscore.schema import label_matching
from splitscore.trees.model import Model


def generate_python(model: Model) -> Iterator[str]:
    """Yield the lines of the module."""
    plan, classes = build_export_plan(model), list(model.classes)
    yield from _iter_runtime_lines()
    yield f"\n\nTARGET = {model.target.name!r}\nCLASSES = {classes!r}"
    yield f"COSTS = {[*map(float, model.class_costs or [1] * len(classes))]!r}"
    yield f"TIE_TOLERANCE = {model.tie_tolerance!r}\nCOLUMNS = {{"
    for name, column in plan.inputs.items():
        fields = {key: value for key, value in to_builtins(column).items() if key != "name"}
        yield f"    {name!r}: {fields!r},"
    yield f"}}\nFIRST_STEP = {plan.first_step}\nSPLITS = {{"
    for step, (lookups, fallback) in plan.splits.items():
        tuples = [
            tuple(x) if isinstance(x, RangeLookup) else (x.column, "=", *x[1:]) for x in lookups
        ]
        yield f"    {step}: ({tuples!r}, {fallback!r}),"
    yield "}\nPREDICTIONS = {"
    for step, values in plan.values.items():
        probabilities = {name: p for name, p in zip(classes, values, strict=False) if p}
        yield f"    {step}: {probabilities or values[0]!r},"
    yield "}"


def _iter_runtime_lines() -> Iterator[str]:
    """Yield the runtime's source, with the reader's label matching in place of its import."""
    matching_source = getsource(label_matching)
    docstring_end = ast.parse(matching_source).body[0].end_lineno
    for line in getsource(python_runtime).splitlines():
        if line.startswith(f"from {label_matching.__name__} import "):
            yield "# Label matching, as in splitscore."
            yield from [*matching_source.splitlines()[docstring_end:], ""]
        else:
            yield line
