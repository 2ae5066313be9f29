"""The formats of `select`, its reduced table, and `ColumnSelector`."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

import splitscore
from tests.commands import CHURN, get_stdout, run_command


@pytest.fixture
def orders():
    rng = np.random.default_rng(0)
    prices = rng.integers(100, 900, 400)
    return pd.DataFrame(
        {
            "delay": (prices / 30 + rng.normal(0, 4, 400)).round().astype(int).astype(str),
            "noise": rng.integers(0, 9, 400).astype(str),
            "price": [f"{price / 100:.2f}0" for price in prices],
            "mass": rng.choice(["0.5", "1.5"], 400),
            "order_id": [f"=A{index:04}" for index in range(400)],
        }
    )


def write_reduced_table(frame, directory, target, name="reduced.csv", **options):
    frame.to_csv(directory / "orders.csv", index=False)
    output = directory / name
    splitscore.select(directory / "orders.csv", target, k=1, output=output, quiet=True, **options)
    if name.endswith(".parquet"):
        return pd.read_parquet(output)
    return pd.read_csv(output, dtype=str, keep_default_na=False)


def test_formats_agree():
    arguments = "select", CHURN, "-k", 2, "--format"
    document = json.loads(get_stdout(*arguments, "json"))
    selected = document["selected"]
    assert get_stdout(*arguments, "names").split() == [column["name"] for column in selected]
    rows = csv.DictReader(get_stdout(*arguments, "csv").splitlines())
    assert [*rows] == [{key: str(value) for key, value in column.items()} for column in selected]
    text = get_stdout(*arguments, "text")
    assert f"{selected[1]['added_skill']:.3f}  {selected[1]['skill']:.3f}" in text
    assert f"loses {document['lost_skill']:.3f}" in text and "customer_id (identifier)" in text


def test_reduced_table_on_standard_output():
    table = "a,b,y\n" + "".join(f"{i % 2},{i % 7 > 2},{i % 7 > 2}\n" for i in range(42))
    output = get_stdout("select", "-k", 1, "--keep-leaks", "-o", "-", stdin=table)
    assert output.splitlines() == [line.partition(",")[2] for line in table.splitlines()]


def test_invalid_k_is_usage_error():
    result = run_command("select", CHURN, "-k", 0)
    assert result.returncode == 2 and " -k must be an integer of 1 or more" in result.stderr


def test_reduced_table_keeps_values_and_rows_without_target(orders, tmp_path):
    orders.loc[3, "delay"] = ""
    expected = orders[["order_id", "price", "delay"]]
    pd.testing.assert_frame_equal(
        write_reduced_table(orders, tmp_path, "delay", raw=True), expected
    )
    assert write_reduced_table(orders, tmp_path, "delay")["order_id"][0] == "'=A0000"


def test_reduced_table_as_parquet(orders, tmp_path):
    reduced = write_reduced_table(orders, tmp_path, "delay", "reduced.parquet")
    assert list(reduced) == ["order_id", "price", "delay"]
    assert reduced["order_id"].tolist() == orders["order_id"].tolist()


def test_reduced_table_keeps_weights_and_target_inputs(orders, tmp_path):
    reduced = write_reduced_table(orders, tmp_path, "delay > 15", weight="mass", where="noise < 7")
    assert list(reduced) == ["order_id", "price", "mass", "delay"]
    assert reduced["price"].tolist() == orders["price"][orders["noise"] < "7"].tolist()


def test_output_never_overwrites_input(orders, tmp_path):
    with pytest.raises(splitscore.UsageError, match="also an input"):
        write_reduced_table(orders, tmp_path, "delay", "orders.csv")


def test_column_selector_matches_select_and_skips_leaks():
    frame = pd.read_csv(CHURN)
    X, y = frame.drop(columns="churned"), frame["churned"]
    expected = splitscore.select(frame, "churned", quiet=True)["name"]
    X = X.assign(exit_status=y.str.upper(), tenure_days=30 * X["tenure_months"])
    with pytest.warns(splitscore.ReadingNote, match="'exit_status'.*keep_leaks=True"):
        selector = splitscore.ColumnSelector(k=None).fit(X, y)
    assert selector.selection_["name"].tolist() == expected.tolist()
    assert list(selector.transform(X)) == [name for name in X if name in {*expected}]
    selector.set_params(k=1, keep_leaks=True)
    assert list(selector.fit_transform(X, y)) == ["exit_status"]


def test_column_selector_admits_duplicates_with_keep_leaks():
    frame = pd.read_csv(CHURN)
    X = frame[["tenure_months"]].assign(tenure_days=30 * frame["tenure_months"])
    for keep_leaks, expected_count in ((False, 1), (True, 2)):
        selector = splitscore.ColumnSelector(k=2, keep_leaks=keep_leaks)
        assert selector.fit(X, frame["churned"]).get_support().sum() == expected_count
