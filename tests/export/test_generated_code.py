"""Compare the SQL and Python exports with the reference implementation."""

import ast
import sys
from math import inf, nextafter
from random import Random
from unittest.mock import patch

import pytest
import sqlglot
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from splitscore.data.schema import ColumnSchema
from splitscore.errors import DataError
from splitscore.export.sql.dialects import PORTABLE
from splitscore.trees.model import (
    FALLBACK_FRACTIONAL,
    FALLBACK_STOP,
    MultiwaySplit,
    SurrogateSplit,
    ThresholdSplit,
)
from tests.export.engines import (
    compute_reference_values,
    export_model,
    predict_reference,
)
from tests.model_factories import (
    DATES,
    NUMBERS,
    draw_random_model,
    make_balanced_model,
    make_chain_model,
    make_class_node,
    make_model,
    make_node,
    to_datetime,
)


def assert_matches_reference(engine, model, has_probabilities):
    """Use rows with missing values, unseen categories, and values at and beside each threshold."""
    rng = Random(0)
    values_by_type = {
        "numeric": [y for x in NUMBERS for y in (nextafter(x, -inf), x, nextafter(x, inf))],
        "date": [to_datetime(x + offset) for x in DATES for offset in (-1, 0, 1)],
    }
    pools = {
        name: values_by_type.get(schema.column_type) or [*schema.categories, "unseen"]
        for name, schema in model.columns.items()
    }
    rows = [
        {name: None if rng.random() < 0.25 else rng.choice(pool) for name, pool in pools.items()}
        for _ in range(40)
    ]
    results = engine.run(model, rows, probabilities=bool(model.classes) and has_probabilities)
    for row, result in zip(rows, results, strict=True):
        expected = predict_reference(model, row)
        assert result["prediction"] == expected
        if model.classes and has_probabilities:
            expected = compute_reference_values(model, model.nodes[0], row)
            assert [result[f"p_{name}"] for name in model.classes] == pytest.approx(expected)


@settings(max_examples=20, phases=[Phase.generate])
@given(draw_random_model(), st.booleans())
def test_export_matches_reference(engine, model, has_probabilities):
    if engine.name == "postgres":  # It cannot store a NUL.
        assume("\\x00" not in repr([model.classes, model.columns]))
    has_probabilities &= all(name.isprintable() for name in model.classes)
    assume("prediction" not in model.columns)
    assert_matches_reference(engine, model, has_probabilities)


@settings(max_examples=15, phases=[Phase.generate])
@given(draw_random_model(), st.booleans())
def test_recursive_subquery_matches_reference(sql_engine, model, has_probabilities):
    if sql_engine.name == "mysql" or "\\x00" in repr([model.classes, model.columns]):
        return
    assume("prediction" not in model.columns)
    has_probabilities &= all(name.isprintable() for name in model.classes)
    with patch("splitscore.export.sql.fractional.compute_depth", return_value=1000):
        assert_matches_reference(sql_engine, model, has_probabilities)


@pytest.mark.parametrize("dialect", ["mysql", "bigquery", "snowflake", "spark"])
@settings(max_examples=10)
@given(draw_random_model())
def test_sqlglot_parses_dialect(dialect, model):
    assume(not any({*name} & {*"\\\n"} for name in model.columns))
    query = sqlglot.parse_one(
        export_model(model, "sql", dialect=dialect, leaf=True), dialect=dialect
    )
    names = {column.name for column in query.find_all(sqlglot.exp.Column)}
    assert names >= {schema.name for schema in model.input_columns}
    assert query.named_selects[1:] == ["prediction", "leaf"] or "prediction" in model.columns


@settings(max_examples=10)
@given(draw_random_model())
def test_python_export_needs_only_python_3_11_and_standard_library(model):
    module = ast.parse(export_model(model, "python"), feature_version=(3, 11))
    imported = set()
    for statement in ast.walk(module):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            assert not statement.is_lazy
            is_from = isinstance(statement, ast.ImportFrom)
            imported.update([statement.module] if is_from else [a.name for a in statement.names])
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names


@pytest.mark.parametrize("fallback", [FALLBACK_STOP, FALLBACK_FRACTIONAL])
@pytest.mark.parametrize(
    ("factory", "depth"),
    [(make_chain_model, 1001), (make_balanced_model, 7)],
)
def test_export_handles_trees_beyond_nesting_limits(engine, fallback, factory, depth):
    rows = [{"x": float(x)} for x in (0, 1, 2, 63, 100, 127)]
    model = factory(depth, fallback)
    if depth > PORTABLE.max_fractional_depth and fallback == FALLBACK_FRACTIONAL:
        skip_if_mysql_rejects(engine, model)
    assert engine.predict(model, rows) == ["no", "yes", "no", "yes", "no", "yes"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([1, 1, 1], "a"),
        ([1, 1 + 2e-6, 1], "a"),
        ([1, 1 + 4e-6, 1], "b"),
        ([1, 1 + 2e-6, 1 + 4e-6], "c"),
    ],
)
def test_later_class_wins_only_beyond_tie_tolerance(engine, counts, expected):
    leaves = [
        make_class_node("abc"[k], [count * (k == j) for j in range(3)])
        for k, count in enumerate(counts)
    ]
    split = MultiwaySplit(["p", "q", "r"])
    root = make_class_node("a", counts, "x", split, [1, 2, 3], FALLBACK_FRACTIONAL)
    schema = ColumnSchema("x", "categorical", ["p", "q", "r", "s"])
    model = make_model([root, *leaves], schema, classes="abc", algo="c45")
    assert engine.predict(model, [{"x": None}, {"x": "s"}]) == [expected, expected]


def skip_if_mysql_rejects(engine, model):
    """MariaDB cannot run the recursive subquery, so the export must fail."""
    if engine.name == "mysql":
        with pytest.raises(DataError, match="needs a recursive subquery"):
            export_model(model, "sql", dialect="mysql")
        pytest.skip("the dialect rejects the tree")


@pytest.mark.parametrize("depth", [PORTABLE.max_fractional_depth, 200])
def test_sql_averages_branches_at_any_depth(sql_engine, depth):
    model, rows = make_chain_model(depth, FALLBACK_FRACTIONAL), [{"x": None}, {"x": 3.0}]
    if depth > PORTABLE.max_fractional_depth:
        skip_if_mysql_rejects(sql_engine, model)
    results = sql_engine.run(model, rows, probabilities=True, leaf=True)
    assert [row["p_yes"] for row in results] == pytest.approx([depth // 2 / (depth + 1), 1])
    assert [(row["prediction"], row["leaf"]) for row in results] == [("no", 1), ("yes", 8)]


def test_sql_handles_more_surrogates_than_sqlite_argument_limit(sql_engine):
    schemas = [ColumnSchema(f"x{i}", "numeric") for i in range(150)]
    split = ThresholdSplit("<", 1.0)
    surrogates = [SurrogateSplit(schema.name, split, 0.9, 0.5) for schema in schemas[1:]]
    root = make_node(1, 1, "x0", split, [1, 2], 0, surrogates=surrogates)
    model = make_model([root, make_node(1, 0), make_node(0, 1)], *schemas)
    row = dict.fromkeys(schema.name for schema in schemas) | {"x149": 2}
    assert sql_engine.predict(model, [row]) == ["yes"]


@pytest.mark.parametrize("class_count", [PORTABLE.max_layer_count - 3, 300])
def test_sql_averages_branches_for_any_class_count(sql_engine, class_count):
    classes = [f"c{index:02}" for index in range(class_count)]
    counts = [1 + (name == "c30") for name in classes]
    leaves = [make_class_node("c30", counts), make_class_node("c30", counts)]
    split, totals = ThresholdSplit("<=", 1.0), [2 * count for count in counts]
    root = make_class_node("c30", totals, "x", split, [1, 2], FALLBACK_FRACTIONAL)
    model = make_model([root, *leaves], ColumnSchema("x", "numeric"), classes=classes, algo="c45")
    if class_count > PORTABLE.max_layer_count:
        skip_if_mysql_rejects(sql_engine, model)
    assert sql_engine.predict(model, [{"x": None}, {"x": 1.0}]) == ["c30", "c30"]
