"""Compare every executed export with `predict`, on trees fitted to seeded random files."""

import csv
import io
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import pytest
from click.testing import CliRunner

import splitscore
from splitscore.cli.app import splitscore_group
from splitscore.errors import UsageError

START = datetime(2023, 1, 2)
ROW_COUNT, VALUE_COUNT = 150, 60
FORMATS = {  # Each formats an integer below VALUE_COUNT.
    "integer": lambda n: str(n - 20),
    "decimal": lambda n: repr(n / 7),
    "exponent": lambda n: f"{n * 1.5e-7:e}",
    "flag": lambda n: str(n // 30),
    "date": lambda n: f"{START + timedelta(days=13 * n):%Y-%m-%d}",
    "timestamp": lambda n: f"{START + timedelta(hours=7 * n, microseconds=n):%FT%T.%f}Z",
    "offset": lambda n: f"{START + timedelta(hours=7 * n):%FT%R}{['-05:00', '+05:30'][n % 2]}",
    "time": lambda n: f"{n // 3}:{n % 3 * 20:02}",
    "duration": lambda n: f"{n}:{n:02}:07.{n}",
    "label": lambda n: ["Acme Inc", "acme inc.", "Don't", "Don’t\t", "Émile", "ÉMILE"][n // 10],
    "code": lambda n: ["00170", "00420", "01100"][n // 20],
    "boolean": lambda n: ["no", "No", "yes"][n // 20],
    "ordinal": lambda n: ["low", "Low ", "mid", "high"][n // 15],
}
CONFIGURATIONS = [
    {"algo": "id3", "max_depth": 2},
    {"algo": "c45", "prune": False, "max_depth": 4},
    {"algo": "c45", "cost": ["b=3"]},
    {"algo": "cart", "cp": 0.0, "max_depth": 3, "balance": True},
    {"algo": "cart", "cp": 0.0, "max_depth": 3, "task": "regression"},
    {"algo": "auto", "max_leaves": 6},
]


def fit_and_predict(rows, **options):
    """Return the saved tree, and the rows that the `predict` command writes."""
    with TemporaryDirectory() as directory:
        data_path, model_path = Path(directory, "data.csv"), Path(directory, "model.json")
        with data_path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        splitscore.tree(data_path, folds=0, keep_ids=True, quiet=True, **options).save(model_path)
        tree = splitscore.load(model_path)
        flags = ["--leaf", "--raw", *["--probabilities"] * bool(tree.model.classes)]
        arguments = ["predict", str(model_path), str(data_path), *flags]
        result = CliRunner().invoke(splitscore_group, arguments, catch_exceptions=False)
    return tree.model, list(csv.DictReader(io.StringIO(result.stdout)))


@cache
def create_random_case(seed):
    rng, options = Random(seed), dict(CONFIGURATIONS[seed % len(CONFIGURATIONS)])
    names = [[*FORMATS][(seed + offset) % len(FORMATS)] for offset in (0, 4, 8)]
    rows = []
    for _ in range(ROW_COUNT):
        numbers = [rng.randrange(VALUE_COUNT) for _ in names]
        row = {
            name: rng.choice(["", "NA"]) if rng.random() < 0.1 else FORMATS[name](number)
            for name, number in zip(names, numbers, strict=True)
        }
        total = sum(numbers) + rng.randrange(20)
        rows.append(row | {"y": str(total) if "task" in options else "abc"[total // 40 % 3]})
    if "ordinal" in names:
        options["ordinal"] = ["ordinal=low,mid,high"]
    return rows, *fit_and_predict(rows, **options)


def assert_matches_predict(engine, rows, model, expected_rows):
    results = engine.run(model, rows, probabilities=bool(model.classes), leaf=True)
    for result, expected in zip(results, expected_rows, strict=True):
        result.pop("row_index", None)
        assert engine.name == "python" or [*result] == [*expected]
        for name, value in result.items():
            if isinstance(value, float):
                assert value == pytest.approx(float(expected[name]), rel=1e-12)
            else:
                assert str(value) == expected[name]


@pytest.mark.parametrize("seed", range(len(FORMATS)))
def test_export_matches_predict(engine, seed):
    rows, model, expected_rows = create_random_case(seed)
    assert model.leaf_count > 1
    if engine.dialect is None and any(column.name == "offset" for column in model.input_columns):
        with pytest.raises(Exception, match="Column offset needs"):
            engine.run(model, rows)
    else:
        assert_matches_predict(engine, rows, model, expected_rows)


@cache
def create_date_part_case(part, suffix):
    is_positive = {
        "weekday": lambda date: date.weekday() in (2, 6),
        "month": lambda date: date.month in (1, 7, 8),
        "hour": lambda date: date.hour in (0, 1, 2, 12, 13, 14),
    }[part]
    rng, offset = Random(0), timedelta(hours=9 if suffix else 0)
    dates = [START + timedelta(minutes=rng.randrange(2_000_000)) for _ in range(300)]
    rows = [{"at": f"{d + offset}{suffix}", "y": "ny"[is_positive(d)]} for d in dates]
    rows.append({"at": "", "y": "n"})
    return rows, *fit_and_predict(rows, max_leaves=2)


@pytest.mark.parametrize("part", ["weekday", "month", "hour"])
def test_export_computes_date_part_in_utc(engine, part):
    rows, model, expected_rows = create_date_part_case(part, "+09:00" if engine.dialect else "")
    assert model.nodes[0].column == f"{part}(at)"
    assert_matches_predict(engine, rows, model, expected_rows)


def test_regression_tree_has_no_probabilities():
    with pytest.raises(UsageError, match="needs a classification tree"):
        splitscore.Tree(create_random_case(4)[1]).to_sql(probabilities=True)
