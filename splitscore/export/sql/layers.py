"""Helper columns, and a SELECT that computes them once per row but omits them from its result.

A layer holds the helpers that read only the table and earlier layers. The engines need different
constructs: `* EXCLUDE`, a lateral join, `JSON_TABLE` (MariaDB's only lateral table), or in SQLite a
correlated subquery for each output column.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from splitscore.export.sql.writer import ValueType, Writer

TABLE_ALIAS = "src"
_JSON_COLUMN_TYPES = {
    "text": "LONGBLOB",  # TEXT would have the server's default character set.
    "label": "LONGBLOB",  # A collation would ignore trailing spaces.
    "number": "DOUBLE",
    "timestamp": "DATETIME(6)",
}


class Helper(NamedTuple):
    name: str
    expression: exp.Expr
    value_type: ValueType


class Layers:
    def __init__(self, writer: Writer, reserved_names: Iterable[str]) -> None:
        self._writer = writer
        self._used_names = {name.lower() for name in reserved_names}
        self._layers: list[list[Helper]] = []
        self.has_subquery = False

    def __len__(self) -> int:
        return len(self._layers)

    def add_helper(
        self, layer_index: int, name: str, role: str, expression: exp.Expr, value_type: ValueType
    ) -> exp.Expr:
        """Return a reference to a new helper, named like `age__value`."""
        self._layers += [[] for _ in range(layer_index + 1 - len(self._layers))]
        stem = re.sub(r"^(?=\d)|\W+", "_", name, flags=re.ASCII)[:40]
        helper = Helper(self._reserve_name(f"{stem}__{role}"), expression, value_type)
        self._layers[layer_index].append(helper)
        is_blob = value_type == "text" and self._writer.dialect.layering == "json_table"
        return self._writer.fill_template(
            self._writer.dialect.text if is_blob else "{}", helper.name
        )

    def _reserve_name(self, stem: str) -> str:
        candidates = (f"{stem}{number if number > 1 else ''}" for number in count(1))
        name = next(name for name in candidates if name.lower() not in self._used_names)
        self._used_names.add(name.lower())
        return name

    @property
    def helper_count(self) -> int:
        return sum(map(len, self._layers))

    def build_subquery(self, result: exp.Expr) -> exp.Expr:
        """Return a subquery that selects `result` for the current row of the table."""
        if not self._layers:
            return result
        tables: list[exp.CTE] = []
        source = select = None
        for layer in filter(None, self._layers):
            columns = [exp.Star()] * bool(source) + _alias_helpers(layer)
            select = exp.Select(expressions=columns, from_=source and exp.From(this=source))
            # An offset keeps the planner from substituting the helpers at each use.
            if self._writer.dialect.layering == "lateral":
                select = select.offset(0, copy=False)
            elif source:
                select = select.limit(1, copy=False).offset(0, copy=False)
            source = self._add_table(tables, select)
        if len(tables) == 1 and isinstance(result, exp.Star):
            return exp.Subquery(this=select)
        select = exp.Select(expressions=[result], from_=exp.From(this=source))
        select.set("with_", exp.With(expressions=tables))
        return exp.Subquery(this=select)

    def build_select(
        self, table: exp.Expr, outputs: Mapping[str, exp.Expr], outputs_first: bool
    ) -> exp.Select:
        """Return a query for the columns of `table`, and `outputs`."""
        layers, layering = [*filter(None, self._layers)], self._writer.dialect.layering
        star, select = exp.Star(), exp.Select()
        if layering == "exclude" and layers:
            tables: list[exp.CTE] = []
            for layer in layers:
                columns = [_qualify_column(exp.Star()), *_alias_helpers(layer)]
                layer_select = exp.Select(expressions=columns, from_=_build_from(table))
                table = self._add_table(tables, layer_select)
            select.set("with_", exp.With(expressions=tables))
            star.set("except_", [exp.column(helper.name) for layer in layers for helper in layer])
        elif layering == "lateral" and layers:
            subquery = self.build_subquery(exp.Star())
            subquery.set("alias", _build_alias("tree_inputs"))
            select.set("joins", [exp.Join(this=exp.Lateral(this=subquery), kind="CROSS")])
        elif layering == "json_table":
            select.set("joins", [*map(self._join_json_table, layers)])
        columns = [
            exp.Alias(this=expression, alias=self._writer.quote_name(name))
            for name, expression in outputs.items()
        ]
        columns.insert(len(columns) if outputs_first else 0, _qualify_column(star))
        select.set("expressions", columns)
        select.set("from_", _build_from(table))
        is_correlated = layering == "subquery" or self.has_subquery
        if is_correlated and self._writer.dialect.sqlglot_name == "duckdb":
            # DuckDB runs a correlated subquery as a join, which reorders a large table.
            select.set("order", exp.Order(expressions=[exp.Var(this="ROW_NUMBER() OVER ()")]))
        return select

    def _add_table(self, tables: list[exp.CTE], select: exp.Select) -> exp.Expr:
        name = self._reserve_name(f"tree_step_{len(tables) + 1}")
        tables.append(exp.CTE(this=select, alias=_build_alias(name)))
        return exp.Var(this=name)

    def _join_json_table(self, layer: list[Helper]) -> exp.Join:
        alias = _build_alias(self._reserve_name("tree_step"))
        array = exp.Anonymous(this="JSON_ARRAY", expressions=[h.expression for h in layer])
        definitions = ", ".join(
            f"{name} {_JSON_COLUMN_TYPES[value_type]} PATH '$[{index}]'"
            for index, (name, _, value_type) in enumerate(layer)
        )
        arguments = [array, exp.Var(this=f"'$' COLUMNS ({definitions})")]
        function = exp.Anonymous(this="JSON_TABLE", expressions=arguments)
        return exp.Join(this=exp.Table(this=function, alias=alias), kind="CROSS")


def _alias_helpers(layer: list[Helper]) -> list[exp.Expr]:
    return [exp.Alias(this=h.expression, alias=exp.to_identifier(h.name)) for h in layer]


def _build_alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))


def _build_from(table: exp.Expr) -> exp.From:
    return exp.From(this=exp.Table(this=table, alias=_build_alias(TABLE_ALIAS)))


def _qualify_column(column: exp.Expr) -> exp.Expr:
    return exp.Column(this=column, table=exp.to_identifier(TABLE_ALIAS))


def build_reference(writer: Writer, name: str) -> exp.Expr:
    """Return a column of the table. Unqualified, SQLite would read an absent one as a string."""
    return writer.build_fragment(_qualify_column(writer.quote_name(name)))
