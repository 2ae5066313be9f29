import numpy as np
import pytest

from splitscore.data.dataset import IdentifierFlag
from splitscore.ranking.leakage import find_leaks
from tests.ranking.flags import get_flags, make_array_dataset
from tests.tables import make_column

ROW_COUNT = 600


def get_leaks(dataset):
    reasons = {name: flag.reason for name, flag in get_flags(dataset, "leak").items()}
    assert reasons == find_leaks(dataset, [column.name for column in dataset.columns])
    return reasons


def test_leak_is_detected_by_values_or_missingness():
    rng = np.random.default_rng(0)
    y = rng.random(ROW_COUNT) < 0.4
    table = {
        "status": np.where(y ^ (rng.random(ROW_COUNT) < 0.01), "closed", "open"),
        "refund": y * 10 + rng.random(ROW_COUNT),
        "left_on": np.where(y, rng.integers(0, 300, ROW_COUNT), None),
        "strong": y * 3 + rng.normal(size=ROW_COUNT),
        "name": [f"n{i}" for i in range(ROW_COUNT)],
    }
    reasons = get_leaks(make_array_dataset(table | {"y": np.where(y, "yes", "no")}))
    assert reasons.keys() == {"status", "refund", "left_on"}
    assert "exactly when y is" in reasons["left_on"]


def test_leak_is_detected_in_multiclass_target():
    marks = np.random.default_rng(0).random(ROW_COUNT)
    table = {"marks": marks, "resit": np.where(marks < 0.2, "june", None)}
    grades = np.array([*"edcba"])[(marks * 5).astype(int)]
    assert get_leaks(make_array_dataset(table | {"y": grades})).keys() == {"marks", "resit"}


def test_leak_is_detected_in_transformed_regression_target():
    rng = np.random.default_rng(0)
    log = rng.normal(size=ROW_COUNT)
    table = {"log": log, "strong": log + rng.normal(0, 0.3, ROW_COUNT), "y": np.exp(2 * log)}
    assert get_leaks(make_array_dataset(table)).keys() == {"log"}


@pytest.mark.parametrize("row_count", [300, 600])
@pytest.mark.parametrize("class_probabilities", [[0.5, 0.5], [0.74, 0.26], [0.9, 0.1], [0.2] * 5])
def test_class_leak_is_detected_despite_label_noise(row_count, class_probabilities):
    rng = np.random.default_rng(0)
    y = rng.choice(len(class_probabilities), row_count, p=class_probabilities)
    recorded = np.where(np.arange(row_count) % 50, y, (y + 1) % len(class_probabilities))
    table = {
        "status": recorded.astype(str),
        "refund": recorded + rng.random(row_count),
        "left_on": np.where(recorded == 1, rng.random(row_count), None),
        "strong": 2.5 * y + rng.normal(size=row_count),
        "high_cardinality": (rng.permutation(row_count) // 3).astype(str),
    }
    assert get_leaks(make_array_dataset(table | {"y": y.astype(str)})).keys() == {
        "status",
        "refund",
        "left_on",
    }


def test_regression_leak_is_detected_despite_label_noise():
    rng = np.random.default_rng(0)
    y = rng.normal(size=ROW_COUNT)
    recorded = np.where(np.arange(ROW_COUNT) % 50, y, rng.permutation(y))
    table = {"cents": 100 * recorded, "strong": y + rng.normal(0, 0.25, ROW_COUNT), "y": y}
    assert get_leaks(make_array_dataset(table)).keys() == {"cents"}


@pytest.mark.parametrize(("row_count", "error_count"), [(150, 5), (435, 19)])
def test_strong_feature_is_not_flagged(row_count, error_count):
    y = np.arange(row_count) % 5 < 2
    x = y ^ (np.arange(row_count) < error_count)
    assert not get_leaks(make_array_dataset({"x": x.astype(str), "y": y.astype(str)}))


def test_outlier_is_not_flagged():
    y = np.append(np.random.default_rng(0).normal(size=ROW_COUNT - 1), 1e6)
    assert not get_leaks(make_array_dataset({"x": np.arange(ROW_COUNT), "y": y}))


def test_leak_requires_enough_rows_and_groups():
    y = np.array(["a", "b"] * 10)
    assert not get_leaks(make_array_dataset({"x": y, "y": y}))
    group_indices = np.arange(20).repeat(30)
    table = {"x": y[group_indices], "y": y[group_indices]}
    assert get_leaks(make_array_dataset(table))
    assert not get_leaks(
        make_array_dataset(table, groups=make_column("id", group_indices.tolist()))
    )


@pytest.mark.parametrize(("true_positives", "false_positives"), [(85, 0), (100, 15)])
def test_label_noise_allowance_requires_high_minority_recall(true_positives, false_positives):
    index = np.arange(1000)
    x, y = index < true_positives + false_positives, index < 100
    reasons = get_leaks(make_array_dataset({"x": x.astype(str), "y": y.astype(str)}))
    assert ("x" in reasons) == (true_positives == 100)


@pytest.mark.parametrize("keep_ids", [False, True])
def test_identifier_is_flagged_as_leak_only_if_kept(keep_ids):
    store = np.arange(ROW_COUNT) % 6
    table = {"store": store.astype(str), "y": (store % 2).astype(str)}
    identifiers = {"store": IdentifierFlag("it repeats", is_group_identifier=True)}
    dataset = make_array_dataset(table, identifiers=identifiers, keep_ids=keep_ids)
    assert ("store" in get_leaks(dataset)) == keep_ids
