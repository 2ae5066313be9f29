"""The leaf table as CSV."""

from splitscore.io.csv.escaping import format_csv_rows
from splitscore.trees.model import Model
from splitscore.trees.rules.segments import build_leaf_table


def render_leaf_csv(model: Model) -> str:
    table = build_leaf_table(model)
    columns = [[name, *map(_format_field, values)] for name, values in table.items()]
    return format_csv_rows(zip(*columns, strict=True))


def _format_field(value: str | float | None) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, int | float) else value or ""
