import pytest
from hypothesis import given, settings

from splitscore.options import RankOptions
from splitscore.ranking.rank import rank_dataset
from splitscore.ranking.target_profiles import summarize_target_by_bin
from tests.tables import draw_random_table, make_dataset


@settings(max_examples=25, deadline=None, derandomize=True)
@given(draw_random_table() | draw_random_table(regression=True))
def test_explanation_branches_reproduce_scores(table):
    ranking = rank_dataset(make_dataset(table), RankOptions(explain="x0"))
    column, branches, gini_branches, *_ = ranking.explanation
    conditional_impurity = (
        sum(branch.weight * branch.impurity for branch in branches) / ranking.row_count
    )
    assert ranking.target.impurity - conditional_impurity == pytest.approx(column.gain, abs=1e-8)
    assert sum(branch.contribution for branch in branches) == pytest.approx(column.gain, abs=1e-8)
    if candidates := ranking.explanation.thresholds:
        assert max(c.gain for c in candidates) == pytest.approx(column.gain, abs=1e-8)
    if column.gini_index is not None:
        gini = sum(branch.weight * branch.gini for branch in gini_branches or branches)
        assert gini / ranking.row_count == pytest.approx(column.gini_index, abs=1e-8)


def test_explanation_scores_every_threshold():
    dataset = make_dataset({"x": [1, 2, 4, 8], "y": list("aabb")})
    candidates = rank_dataset(dataset, RankOptions(explain="x")).explanation.thresholds
    assert [(c.threshold, c.weight_below) for c in candidates] == [(1.5, 1), (3, 2), (6, 3)]
    assert [c.gain for c in candidates] == pytest.approx([0.311278, 1, 0.311278], abs=1e-6)
    assert [c.gini_gain for c in candidates] == pytest.approx([1 / 6, 1 / 2, 1 / 6])


def test_explanation_keeps_rare_extreme_category():
    labels = [f"c{i}" for i in range(100) for _ in range(20)] + ["rare"] * 10
    dataset = make_dataset({"x": labels, "y": list("abbb") * 500 + ["a"] * 10})
    column, branches, *_ = rank_dataset(dataset, RankOptions(explain="x")).explanation
    assert (branches[0].label, branches[-1].label) == ("rare", "(42 other categories)")
    assert branches[0].interval == pytest.approx((0.72247, 1), abs=1e-5)
    assert sum(branch.contribution for branch in branches) == pytest.approx(column.gain)


def test_summary_pools_typical_categories_and_bins_numbers():
    table = {"c": [*"aaaabbbcd", None], "n": [1, 1, 1, 2, 3, 4, 5, 6, None, None]}
    dataset = make_dataset(table | {"y": list("0011011010")})
    categories, bins = (
        summarize_target_by_bin(dataset, column, 3, 1) for column in dataset.columns
    )
    assert [(b.label, b.class_weights) for b in categories] == [
        ("d", [0, 1]),
        ("c", [1, 0]),
        ("(2 other categories)", [3, 4]),
        ("(missing)", [1, 0]),
    ]
    assert categories[2].impurity == pytest.approx((4 + 3 * 0.918296) / 7)
    assert [(b.label, b.weight) for b in bins] == [
        ("1", 3),
        ("2 to 3", 2),
        ("4 to 6", 3),
        ("(missing)", 2),
    ]
