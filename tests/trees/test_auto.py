"""What the default tree must find, and must not find."""

import numpy as np
import pandas as pd
import pytest

import splitscore
from splitscore.trees.algorithms.auto import sample
from tests.commands import CHURN, WEATHER


def fit_tree(frame, **options):
    return splitscore.tree(frame, "y", **{"folds": 0, "quiet": True} | options)


def get_split_columns(tree):
    return {node.column for node in tree.model.nodes if node.split}


def draw_labels(rng, probabilities):
    return np.where(rng.random(len(probabilities)) < probabilities, "yes", "no")


def make_risk_table(seed=0, row_count=4000):
    """P(yes) is 0.20 below age 30 and 0.03 otherwise. `car` is noise."""
    rng = np.random.default_rng(seed)
    ages, cars = rng.integers(18, 80, row_count), rng.choice(list("pqr"), row_count)
    labels = draw_labels(rng, np.where(ages < 30, 0.2, 0.03))
    return pd.DataFrame({"age": ages, "car": cars, "y": labels})


def test_auto_recovers_the_rules_of_the_sample_table():
    tree = splitscore.tree(CHURN, folds=0, quiet=True)
    expected = {"contract", "support_calls", "tenure_months", "monthly_charge", "internet"}
    assert (tree.model.algo, tree.leaves, get_split_columns(tree)) == ("auto", 6, expected)


def test_auto_estimates_rare_rates_on_real_rows():
    frame = make_risk_table()
    tree = fit_tree(frame)
    predicted = tree.predict_proba(frame)["yes"].groupby(frame.age < 30).mean()
    observed = (frame.y == "yes").groupby(frame.age < 30).mean()
    assert list(predicted) == pytest.approx(list(observed), abs=0.01)
    assert sum(node.weight for node in tree.model.nodes if not node.split) == len(frame)


def test_auto_probabilities_are_never_zero_or_one():
    frame = pd.DataFrame({"x": np.arange(600) % 3, "y": list("abc") * 200})
    probabilities = fit_tree(frame).predict_proba(frame).to_numpy()
    assert probabilities.min() > 0 and 0.99 < probabilities.max() < 1


@pytest.mark.parametrize("column_count", [8, 300])
def test_auto_gives_one_leaf_on_noise(column_count):
    leaf_counts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.integers(0, 30, (400, column_count))).add_prefix("x")
        leaf_counts.append(fit_tree(frame.assign(y=draw_labels(rng, np.full(400, 0.2)))).leaves)
    assert leaf_counts.count(1) >= 11


def test_auto_gives_one_leaf_on_noise_that_follows_groups():
    rng = np.random.default_rng(0)
    groups = pd.DataFrame(rng.normal(size=(80, 4)).round(2), columns=["a", "b", "c", "y"])
    frame = groups.rename_axis("g").reset_index().loc[np.arange(80).repeat(10)]
    assert fit_tree(frame, group="g").leaves == 1


@pytest.mark.parametrize("seed", range(3))
def test_auto_ignores_high_cardinality_noise(seed):
    rng = np.random.default_rng(seed)
    sizes, styles = rng.integers(0, 100, 1500), rng.integers(0, 300, 1500)
    labels = draw_labels(rng, np.where(sizes > 50, 0.7, 0.3))
    frame = pd.DataFrame({"size": sizes, "style": [f"style {s}" for s in styles], "y": labels})
    assert get_split_columns(fit_tree(frame)) == {"size"}


@pytest.mark.parametrize("values", [["x"], ["p", "q", "r"], [1.5, 2.5, 7.25]])
def test_auto_splits_on_missingness(values):
    rng = np.random.default_rng(0)
    column = pd.Series(rng.choice(values, 400)).mask(np.arange(400) % 2 == 0)
    frame = pd.DataFrame({"x": column, "y": draw_labels(rng, np.where(column.isna(), 0.9, 0.1))})
    assert list(fit_tree(frame).predict(frame)) == ["yes", "no"] * 200


def test_auto_finds_xor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("pq"), (1000, 6))).add_prefix("c")
    tree = fit_tree(frame.assign(y=draw_labels(rng, np.where(frame.c1 == frame.c4, 0.9, 0.1))))
    assert (tree.leaves, get_split_columns(tree)) == (4, {"c1", "c4"})


def test_auto_finds_exact_threshold_within_a_bin():
    x = np.random.default_rng(0).uniform(0, 1000, 5000).round(2)
    frame = pd.DataFrame({"x": x, "y": np.where(x < 371.5, "low", "high")})
    tree = fit_tree(frame)
    assert tree.leaves == 2 and tree.predict(frame).equals(frame.y.rename("prediction"))


def test_auto_is_robust_to_target_outliers():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 4)).round(2), columns=["driver", "a", "b", "y"])
    frame["y"] += 3 * (frame.driver > 0)
    frame.loc[7, "y"] = 5000
    assert fit_tree(frame).model.nodes[0].column == "driver"


def test_auto_finds_signal_in_zero_inflated_target():
    rng = np.random.default_rng(0)
    frame = make_risk_table(row_count=5000)
    frame["y"] = (frame.y == "yes") * rng.lognormal(6, 1.2, 5000).round(2)
    assert fit_tree(frame).model.nodes[0].column == "age"


def test_auto_fits_textbook_table():
    frame = pd.read_csv(WEATHER)
    tree = splitscore.tree(frame, folds=0, quiet=True)
    assert list(tree.predict(frame)) == list(frame.iloc[:, -1])


def test_auto_lists_only_categories_that_occur_in_the_node():
    rng = np.random.default_rng(0)
    regions = rng.choice(["east", "west"], 2000)
    stores = np.char.add(regions, rng.choice(list("abc"), 2000))
    sales = 10 * (regions == "east") + np.char.endswith(stores, "a") + rng.normal(size=2000) / 2
    root, *others = fit_tree(pd.DataFrame({"s": stores, "y": sales.round(2)})).model.nodes
    assert len(root.split.left) == len(root.split.right) == 3
    assert [len(n.split.left) + len(n.split.right) for n in others if n.split] == [3, 3]


@pytest.mark.parametrize(
    ("options", "is_satisfied"),
    [
        ({"min_leaf": 300}, lambda model: min(node.weight for node in model.nodes) >= 300),
        ({"min_split": 900}, lambda model: min(n.weight for n in model.nodes if n.split) >= 900),
        ({"max_depth": 2}, lambda model: max(model.node_depths) == 2),
        ({"max_leaves": 3}, lambda model: model.leaf_count == 3),
        ({"prune": False}, lambda model: model.leaf_count > 30),
    ],
)
def test_auto_obeys_size_options(options, is_satisfied):
    assert is_satisfied(splitscore.tree(CHURN, folds=0, quiet=True, **options).model)


def test_auto_is_invariant_to_row_order_threads_and_frequency_tables():
    frame = make_risk_table(row_count=1500)
    expected = fit_tree(frame, threads=1).model.nodes
    assert fit_tree(frame.sample(frac=1, random_state=0), threads=2).model.nodes == expected
    counts = frame.value_counts().reset_index()
    assert fit_tree(counts, weight="count", weights_are="counts").model.nodes == expected


def test_auto_sample_keeps_rare_class_and_counts_all_rows(monkeypatch):
    monkeypatch.setattr(sample, "MAX_ROW_LIMIT", 1000)
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, 30_000)
    frame = pd.DataFrame({"x": x, "y": draw_labels(rng, np.where(x == 9, 0.03, 0.0005))})
    tree = fit_tree(frame)
    assert tree.model.nodes[0].weight == 30_000
    assert tree.predict_proba(frame)["yes"][x == 9].mean() == pytest.approx(0.03, abs=0.008)


def test_auto_predicts_more_classes_than_outputs():
    x = np.arange(4000) % 40
    frame = pd.DataFrame({"x": x, "y": [f"class {value}" for value in x]})
    tree = fit_tree(frame)
    assert (tree.predict(frame) == frame.y).mean() > 0.75
    assert tree.predict_proba(frame).sum(axis=1).to_numpy() == pytest.approx(1)


def test_auto_splits_on_date_part_and_predicts_later_dates(tmp_path):
    days = pd.date_range("2020-01-01", periods=1000)
    sales = np.where(days.day_of_week > 4, 60, 100) + np.random.default_rng(0).normal(0, 5, 1000)
    frame = pd.DataFrame({"day": days, "y": sales.round(1)})
    fit_tree(frame, folds=3).save(tmp_path / "model.json")
    tree = splitscore.load(tmp_path / "model.json")
    later = pd.DataFrame({"day": ["2024-06-02", "2024-06-04"]})
    assert list(tree.predict(later)) == pytest.approx([60, 100], abs=2)
    assert "weekday(day) in {Sat, Sun}" in tree.explain(later)[0]
    estimator = splitscore.TreeRegressor().fit(frame[["day"]], frame.y)
    assert list(estimator.feature_importances_) == [1]


def test_auto_finds_weak_additive_effect_in_most_samples():
    split_counts = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.integers(0, 24, (1000, 3)), columns=["a", "b", "c"])
        tree = fit_tree(frame.assign(y=draw_labels(rng, 0.29 + 0.011 * frame.a)))
        split_counts += tree.model.nodes[0].column == "a"
    assert split_counts >= 8
