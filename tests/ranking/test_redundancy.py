import numpy as np
import pytest

from splitscore.ranking import redundancy
from tests.ranking.flags import get_flags, make_array_dataset

ROW_COUNT = 600


def test_relabelled_and_rescaled_columns_are_redundant():
    rng = np.random.default_rng(0)
    plan_codes, temperature = rng.integers(0, 4, ROW_COUNT), rng.normal(15, 8, ROW_COUNT)
    celsius = np.where(rng.random(ROW_COUNT) < 0.1, None, temperature.round(1))
    table = {
        "plan": np.array([*"abcd"])[plan_codes],
        "plan_name": np.array([*"zxwy"])[plan_codes],
        "plan_code": plan_codes,
        "celsius": celsius,
        "cold": [None if c is None else -c for c in celsius],
        "fahrenheit": np.where(np.equal(celsius, None), None, (temperature * 1.8 + 32).round()),
        "nearby": temperature + rng.normal(size=ROW_COUNT),
        "y": np.where(
            (plan_codes == 1) + temperature / 8 + rng.normal(size=ROW_COUNT) > 2, "a", "b"
        ),
    }
    originals = {
        name: flag.of for name, flag in get_flags(make_array_dataset(table), "redundant").items()
    }
    assert (originals.pop("plan_name"), originals.pop("plan_code")) == ("plan", "plan")
    kept = originals.pop("cold")  # each duplicate refers to the unflagged column
    assert originals == dict.fromkeys({"celsius", "fahrenheit"} - {kept}, kept)
    assert len(originals) == 1


@pytest.mark.parametrize("repeat_count", [1, 5])
def test_unrelated_numeric_columns_with_equal_partitions_are_not_redundant(repeat_count):
    a, b, y = np.random.default_rng(0).random((3, 100)).repeat(repeat_count, axis=1)
    assert not get_flags(make_array_dataset({"a": a, "b": b, "y": y}), "redundant")


def count_redundant_columns(first, second):
    y = np.random.default_rng(1).random(len(first))
    return len(get_flags(make_array_dataset({"a": first, "b": second, "y": y}), "redundant"))


def test_reversed_and_rounded_column_is_redundant():
    x = np.random.default_rng(0).random(ROW_COUNT)
    assert count_redundant_columns(x, -x.round(2)) == 1


def test_columns_that_agree_only_in_first_rows_are_not_redundant():
    x = np.random.default_rng(0).random(ROW_COUNT)
    assert count_redundant_columns(x, np.append(x[:400], x[400:][::-1])) == 0


def test_coarse_binning_is_not_redundant():
    x = np.random.default_rng(0).random(ROW_COUNT)
    assert count_redundant_columns(x, x.round(1)) == 0


@pytest.mark.parametrize("zero_fraction", [0, 0.8])
def test_debit_and_credit_are_not_redundant(zero_fraction):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=ROW_COUNT) * (rng.random(ROW_COUNT) >= zero_fraction)
    assert count_redundant_columns(amounts.clip(0), (-amounts).clip(0)) == 0
    assert count_redundant_columns(amounts.clip(0), (30 * amounts.clip(0)).round()) == 1


def test_hash_collision_is_not_a_duplicate(monkeypatch):
    monkeypatch.setattr(redundancy, "hash", lambda _: 0, raising=False)
    x = np.arange(ROW_COUNT) % 5
    assert count_redundant_columns(x, np.append(x[:400], x[400:][::-1])) == 0
    assert count_redundant_columns(x, 2 * x) == 1


def test_chained_duplicate_reports_every_difference():
    x = np.random.default_rng(0).random(ROW_COUNT)
    table = {"x": x, "rounded": x.round(2), "percent": 100 * x.round(2), "y": x}
    flags = redundancy.find_redundant_columns(make_array_dataset(table).columns, ROW_COUNT)
    assert flags["percent"].reason == "it duplicates x, apart from scale and rounding"
    table = {"x": x, "rounded": x.round(2), "label": x.round(2).astype(str), "y": x}
    flags = redundancy.find_redundant_columns(make_array_dataset(table).columns, ROW_COUNT)
    assert flags["label"].reason == "it duplicates x, apart from the labels, scale and rounding"
