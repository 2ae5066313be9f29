"""Export a model as one SQL query: the input columns are converted, then a CASE routes each row."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from sqlglot import exp

from splitscore.diagnostics import Option
from splitscore.errors import DataError, UsageError
from splitscore.export.plan import ExportPlan, build_export_plan
from splitscore.export.sql import fractional
from splitscore.export.sql.case_expression import build_tree_case
from splitscore.export.sql.conditions import Conditions
from splitscore.export.sql.dialects import DIALECTS, PORTABLE
from splitscore.export.sql.labels import read_label
from splitscore.export.sql.layers import Layers, build_reference
from splitscore.export.sql.recursion import build_traversal
from splitscore.export.sql.values import ValueReader, read_date_part
from splitscore.export.sql.writer import Arm, Writer, build_case, build_integer
from splitscore.formatting import escape_control_characters, format_quantity
from splitscore.options import TreeOutputOptions
from splitscore.trees.model import Model


def generate_sql(model: Model, options: TreeOutputOptions) -> Iterator[str]:
    """Yield the lines of a query that selects the table's columns and those that `predict` adds."""
    if options.probabilities and not model.classes:
        raise UsageError(
            "classification-only",
            t"{Option('probabilities', True)} needs a classification tree, but this is a "
            t"regression tree. Remove the option.",
        )
    dialect = DIALECTS[options.dialect] if options.dialect else PORTABLE
    writer, plan = Writer(dialect), build_export_plan(model)
    sql_names = {name: name for name, column in plan.inputs.items() if not column.source}
    if not dialect.is_case_sensitive:
        renamed = _deduplicate_names([*model.training.conflicting_names, *sql_names])
        sql_names = {name: renamed[name] for name in sql_names}
    names = ["prediction", *(f"p_{name}" for name in model.classes if options.probabilities)]
    names += ["leaf"] * options.leaf

    def create_builder(has_one_output: bool) -> _OutputBuilder:
        layers = Layers(writer, [options.table.strip('"`'), *sql_names.values()])
        return _OutputBuilder(writer, layers, model, plan, sql_names, has_one_output, options)

    outputs = {}
    builder = create_builder(dialect.layering == "subquery" or len(names) == 1)
    for index, name in enumerate(names):
        if dialect.layering == "subquery":
            builder = create_builder(True) if index else builder
            outputs[name] = builder.layers.build_subquery(builder.build_output(name))
        else:
            outputs[name] = builder.build_output(name)
        if builder.layers.helper_count > dialect.max_column_count:
            raise DataError(
                "tree-too-large-for-sql",
                t"The tree reads {len(sql_names):,} columns, more than this SQL dialect can "
                t"convert in one query. Fit it with {Option('max_leaves')}, or export Python.",
            )
    if not dialect.is_case_sensitive:
        output_names = _deduplicate_names(names)
        outputs = {output_names[name]: value for name, value in outputs.items()}
    # Of two columns with one name, a reference selects the first, or is an error.
    outputs_first = not {*map(str.lower, names)}.isdisjoint(
        map(str.lower, [*model.training.conflicting_names, *model.columns, model.target.name])
    )
    select = builder.layers.build_select(writer.quote_table(options.table), outputs, outputs_first)
    for comment in _iter_comments(model, options, sql_names):
        yield f"-- {escape_control_characters(comment)}"
    yield select.sql(dialect.sqlglot_name, copy=False, pretty=True, max_text_width=100)


class _OutputBuilder:
    """Builds output columns, and adds the helpers that they need to `layers`."""

    def __init__(
        self,
        writer: Writer,
        layers: Layers,
        model: Model,
        plan: ExportPlan,
        sql_names: Mapping[str, str],
        has_one_output: bool,
        options: TreeOutputOptions,
    ) -> None:
        self.layers, self._writer, self._model, self._plan = layers, writer, model, plan
        self._has_one_output, self._options = has_one_output, options
        inputs: dict[str, exp.Expr] = {}
        label_keys = {}
        for name, column in plan.inputs.items():
            if column.source:
                inputs[name] = read_date_part(writer, layers, column, inputs[column.source])
                continue
            value = build_reference(writer, sql_names[name])
            reader = ValueReader(writer, layers, column, value)
            match column.kind:
                case "label":
                    inputs[name], label_keys[name] = read_label(writer, layers, column, value)
                case "date":
                    inputs[name] = reader.read_date()
                case "clock":
                    inputs[name] = reader.read_clock()
                case _:
                    inputs[name] = reader.read_number()
        self._conditions = Conditions(writer, plan, inputs, label_keys)
        self._is_fractional = not all(split.fallback_step for split in plan.splits.values())
        depth, dialect = fractional.compute_depth(plan), writer.dialect
        self._is_recursive = self._is_fractional and (
            depth > dialect.max_fractional_depth
            or len(layers) + len(model.classes) > dialect.max_layer_count
        )
        if self._is_recursive and not dialect.has_correlated_recursion:
            raise DataError(
                "tree-too-large-for-sql",
                t"A C4.5 tree of depth {depth} with {len(model.classes)} classes needs a recursive "
                t"subquery, which {Option('dialect', options.dialect)} lacks. Fit it with "
                t"{Option('max_depth')} or {Option('algo', 'cart')}, or export Python.",
            )

    def build_output(self, name: str) -> exp.Expr:
        writer, plan, classes = self._writer, self._plan, self._model.classes
        if name == "leaf":
            if self._has_one_output:
                return build_tree_case(plan, self._conditions, lambda s: build_integer(abs(s)))
            return exp.Cast(this=exp.Abs(this=self._step), to=exp.DataType.build("int"))
        if name == "prediction" and classes:
            return self._build_lookup(plan.predictions, self._build_best_class)
        index = classes.index(name.removeprefix("p_")) if classes else 0
        if self._is_fractional and not self._is_recursive:
            result = (
                fractional.build_average(writer, plan, self._conditions, index)
                if self._has_one_output
                else self._averages[index]
            )
        else:
            values = {step: values[index] for step, values in plan.values.items()}
            result = self._build_lookup(values, lambda: self._build_traversal(index))
        if writer.dialect.has_exact_decimals or writer.dialect.sqlglot_name == "snowflake":
            return exp.Cast(this=result, to=exp.DataType.build("double"))
        return result

    def _build_lookup(
        self,
        results: Mapping[int, str | float],
        build_average: Callable[[], exp.Expr],
    ) -> exp.Expr:
        """Return the entry of `results` for the step at which the row stops."""
        writer = self._writer

        def build_result(step: int) -> exp.Expr:
            if isinstance(result := results[step], str):
                return writer.build_string(result)
            return writer.build_number(result, is_result=True)

        if self._has_one_output and not self._is_fractional:
            return build_tree_case(self._plan, self._conditions, build_result)
        steps_by_result: dict[str | float, list[int]] = {}
        for step, result in results.items():
            steps_by_result.setdefault(result, []).append(step)
        arms: list[Arm] = []
        for steps in steps_by_result.values():
            numbers = [build_integer(-step) for step in steps]
            condition = writer.build_fragment(exp.In(this=self._step, expressions=numbers))
            arms.append((condition, build_result(steps[0])))
        return build_case(arms, build_average() if self._is_fractional else None)

    @cached_property
    def _step(self) -> exp.Expr:
        """The number of the row's last node, which is negative if the row is divided there."""
        case = build_tree_case(self._plan, self._conditions, lambda step: build_integer(-step))
        return self.layers.add_helper(len(self.layers), "node", "number", case, "number")

    @cached_property
    def _averages(self) -> list[exp.Expr]:
        is_divided, averages = exp.LT(this=self._step, expression=build_integer(0)), []
        layer_index = len(self.layers)
        for index, name in enumerate(self._model.classes or ["mean"]):
            average = fractional.build_average(self._writer, self._plan, self._conditions, index)
            if self._model.classes and (self._has_one_output or not self._options.probabilities):
                average = build_case([(is_divided, average)])
            averages.append(self.layers.add_helper(layer_index, name, "average", average, "number"))
        return averages

    def _build_best_class(self) -> exp.Expr:
        if self._is_recursive:
            return self._build_traversal(None)
        return fractional.build_best_class(self._writer, self.layers, self._model, self._averages)

    def _build_traversal(self, value_index: int | None) -> exp.Expr:
        self.layers.has_subquery = True
        arguments = self._writer, self._model, self._plan, self._conditions, self._step
        return build_traversal(*arguments, value_index)


def _deduplicate_names(names: Sequence[str]) -> dict[str, str]:
    """Add a suffix to names that differ only by letter case, as DuckDB does on loading a file."""
    used_keys: set[bytes] = set()
    sql_names = {}
    for name in dict.fromkeys(names):
        sql_names[name], suffix = name, 0
        while (key := sql_names[name].encode(errors="replace").lower()) in used_keys:
            suffix += 1
            sql_names[name] = f"{name}_{suffix}"
        used_keys.add(key)
    return sql_names


def _iter_comments(
    model: Model, options: TreeOutputOptions, sql_names: Mapping[str, str]
) -> Iterator[str]:
    size = format_quantity(model.leaf_count, "leaf", "leaves")
    engines = options.dialect or "sqlite and duckdb"
    yield f"A tree of {size} for {model.target.name}, exported by splitscore for {engines}."
    for column, sql_name in sql_names.items():
        options_of_column = model.columns[column].parse_options
        if options_of_column.unit:
            yield f"{column} is read as a plain number in the unit {options_of_column.unit}."
        if sql_name != column:
            yield f"SQL names are case-insensitive, so {column} is read from {sql_name}."
