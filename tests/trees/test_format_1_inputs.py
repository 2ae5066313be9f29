"""A format 1 model gets the values that 0.1.0 read from each source, also after a second save.

The labels and thresholds are those that 0.1.0 saves when it is trained on these columns.
"""

import json
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

import splitscore

QUARTERS = pd.period_range("2020Q1", periods=2, freq="Q")
FLOAT32 = np.float32([0.1, 0.7])
FLOAT32_LABELS = ["0.10000000149011612", "0.699999988079071"]
EXPECTED = ["low", "high"]


@pytest.fixture(params=["released", "saved_again"])
def load_model(request, tmp_path):
    """Return a function that loads a stump on `x`, given two labels or a threshold."""

    def load_stump(split, kind="numeric", **spelling):
        if isinstance(split, list):
            column = {"kind": "categorical", "levels": split, "spelling": {"match": "caseless"}}
            condition = {"kind": "levels", "levels": split}
        else:
            column = {"kind": kind, "levels": [], "spelling": spelling}
            condition = {"kind": "threshold", "op": "<=", "threshold": split}
        root = {"n": 30.0, "prediction": "missing", "counts": [9.0, 9.0, 12.0], "risk": 18.0}
        root |= {"column": "x", "test": condition, "children": [1, 2], "fallback": "stop"}
        document = {
            "format_version": 1,
            "algo": "cart",
            "target": "y",
            "classes": ["high", "low", "missing"],
            "target_column": {"spelling": {"match": "caseless"}, "whole": False, "gaps": False},
            "leaves": 2,
            "training": {"source": "train.csv", "rows": 30, "columns": 1},
            "evaluation": None,
            "cp_table": [],
            "variable_importance": {"x": 9.0},
            "class_weights": [],
            "columns": [{"name": "x", **column, "whole": False, "gaps": True}],
            "nodes": [
                root | {"improvement": 9.0, "surrogates": []},
                {"n": 9.0, "prediction": "low", "counts": [0.0, 9.0, 0.0], "risk": 0.0},
                {"n": 9.0, "prediction": "high", "counts": [9.0, 0.0, 0.0], "risk": 0.0},
            ],
        }
        path = tmp_path / "model.json"
        path.write_text(json.dumps(document))
        if request.param == "saved_again":
            path.write_text(splitscore.load(path).to_json())
        return splitscore.load(path)

    return load_stump


def predict_labels(model, source):
    return model.predict(source, quiet=True).tolist()


@pytest.mark.parametrize(
    ("values", "split"),
    [
        (QUARTERS, ["2020Q1", "2020Q2"]),
        (pd.Categorical(QUARTERS), ["2020Q1", "2020Q2"]),
        (pd.period_range("2020", periods=2, freq="Y"), 2020.5),
        (FLOAT32, FLOAT32_LABELS),
        (pd.Categorical(FLOAT32), FLOAT32_LABELS),
        (np.float32([0.7, 0.8]), 0.69999999),
        (["n/a", timedelta(hours=30)], ["n/a", "1 day, 6:00:00"]),
    ],
)
def test_dataframe_values_match_saved_schema(load_model, values, split):
    assert predict_labels(load_model(split), pd.DataFrame({"x": values})) == EXPECTED


@pytest.mark.parametrize("is_index", [False, True])
@pytest.mark.parametrize(
    ("values", "split"),
    [
        (QUARTERS, 200.5),
        (QUARTERS, ["200", "201"]),
        (pd.interval_range(0, 2), ["{'left': 0, 'right': 1}", "{'left': 1, 'right': 2}"]),
        (FLOAT32, FLOAT32_LABELS),
        (np.float32([0.7, 0.8]), 0.69999999),
    ],
)
def test_parquet_values_match_saved_schema(load_model, tmp_path, values, split, is_index):
    frame = pd.DataFrame({"other": [1, 2], "x": values})
    (frame.set_index("x") if is_index else frame).to_parquet(tmp_path / "new.parquet")
    assert predict_labels(load_model(split), tmp_path / "new.parquet") == EXPECTED


def test_date_after_year_9999_is_not_missing(load_model):
    frame = pd.DataFrame({"x": np.array(["2000-01-01", "12000-01-01"], "M8[s]")})
    assert predict_labels(load_model("2020-01-01", "date"), frame) == EXPECTED


@pytest.mark.parametrize(
    ("cells", "number_format", "split", "spelling"),
    [
        ([0.05, 0.1], "0%", ["0.05", "0.1"], {}),
        ([0.05, 0.1], "0%", 0.07, {}),
        ([0.05, 0.1, "unknown"], "0%", 0.07, {}),
        ([0.05, 0.1], "0%", 7.0, {"unit": "%"}),
        ([0.05, 0.1], "General", 7.0, {"unit": "%", "fractions": True}),
        ([timedelta(hours=5), timedelta(hours=30)], "[h]:mm", ["5:00:00", "1 day, 6:00:00"], {}),
        (
            [datetime(2023, 1, 1), datetime(2023, 1, 2, 1)],
            "yyyy-mm-dd hh:mm",
            ["2023-01-01", "2023-01-02 01:00:00"],
            {},
        ),
    ],
)
def test_workbook_cells_match_saved_schema(
    load_model, tmp_path, cells, number_format, split, spelling
):
    workbook = openpyxl.Workbook()
    workbook.active.append(["x", "y", "a", "b"])
    for cell in cells:
        workbook.active.append([cell, "low", 1, 2])
        workbook.active.cell(workbook.active.max_row, 1).number_format = number_format
        workbook.active.append([None])  # dropped, so the rows differ from the source's
    workbook.save(tmp_path / "new.xlsx")
    predictions = predict_labels(load_model(split, **spelling), tmp_path / "new.xlsx")
    assert predictions == [*EXPECTED, "missing"][: len(cells)]


@pytest.mark.parametrize(
    ("values", "spelling", "expected"),
    [
        (["5%", "0.15", "30%"], {"unit": "%"}, ["low", "high", "high"]),
        ([5.0, 15.0], {"unit": "%", "fractions": True}, EXPECTED),
        ([Decimal("0.05"), Decimal("0.15")], {"unit": "%", "fractions": True}, EXPECTED),
        (["5", "15", "12 approx"], {}, [*EXPECTED, "missing"]),
        (["5 kg", "15 kg", "500 g"], {}, [*EXPECTED, "missing"]),
    ],
)
def test_units_and_percentages_keep_their_scale(load_model, values, spelling, expected):
    assert predict_labels(load_model(10.0, **spelling), pd.DataFrame({"x": values})) == expected
