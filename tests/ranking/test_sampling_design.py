import numpy as np
import pytest

from tests.ranking.simulation import (
    NOISE,
    TARGETS,
    assert_calibrated,
    encode_array,
    make_permutations,
    rank_arrays,
)


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("is_group_level", [True, False])
def test_p_values_are_calibrated_on_grouped_rows(noise, is_group_level):
    rng, group_indices = np.random.default_rng(2), np.arange(200).repeat(10)
    columns = make_permutations(rng, NOISE[noise](rng, 200 if is_group_level else 2000))
    if is_group_level:
        columns = [(values[group_indices], is_continuous) for values, is_continuous in columns]
    assert_calibrated(
        rank_arrays(
            (group_indices % 2, False), columns, groups=encode_array("id", group_indices, False)
        )
    )


def test_p_value_of_repeated_groups_equals_one_row_per_group():
    rng, group_indices = np.random.default_rng(3), np.arange(200).repeat(10)
    x, y = rng.integers(0, 3, (2, 200))
    (single,) = rank_arrays((y, False), [(x, False)])
    (repeated,) = rank_arrays(
        (y[group_indices], False),
        [(x[group_indices], False)],
        groups=encode_array("id", group_indices, False),
    )
    assert (repeated.p_value, repeated.adjusted_gain) == pytest.approx(
        (single.p_value, single.adjusted_gain),
        rel=0.02,  # groups are tested by Pearson's statistic, and rows by G
    )


def test_p_values_are_invariant_to_relative_weight_scale():
    rng = np.random.default_rng(4)
    target, weights = TARGETS["balanced"](rng, 600), rng.lognormal(0, 0.7, 600)
    columns = make_permutations(rng, NOISE["discrete"](rng, 600))
    small, large = (rank_arrays(target, columns, weights=weights * scale) for scale in (0.01, 1000))
    assert_calibrated(large)
    assert [c.p_value for c in small] == pytest.approx([c.p_value for c in large], rel=1e-6)


def make_class_weighted_target(rng, n):
    y = np.digitize(np.arange(n) % 50, [1, 10])
    return (y, False), n / 3 / np.bincount(y)[y]


def make_case_control_target(rng, n):
    y = np.arange(n) % 2
    return (y, False), np.where(y, 0.05, 1)


def make_heteroscedastic_factory(power):
    def make_sample(rng, n):
        weights = rng.lognormal(size=n)
        return (rng.normal(size=n) * weights**power, True), weights

    return make_sample


WEIGHTED_TARGETS = {
    "class balancing": make_class_weighted_target,
    "cases and controls": make_case_control_target,
    "unrelated weights": make_heteroscedastic_factory(0),
    "exposures": make_heteroscedastic_factory(-0.5),
    "variance grows with weight": make_heteroscedastic_factory(0.5),
}


@pytest.mark.parametrize("noise", ["binary", "high cardinality", "ties and NaN"])
@pytest.mark.parametrize("weighting", WEIGHTED_TARGETS)
def test_p_values_are_calibrated_under_informative_weights(noise, weighting):
    rng = np.random.default_rng(9)
    target, weights = WEIGHTED_TARGETS[weighting](rng, 300)
    assert_calibrated(
        rank_arrays(target, make_permutations(rng, NOISE[noise](rng, 300)), weights=weights)
    )


@pytest.mark.parametrize("noise", ["binary", "high cardinality", "continuous"])
@pytest.mark.parametrize("weighting", ["class balancing", "cases and controls"])
def test_p_values_are_calibrated_on_large_weighted_tables(noise, weighting):
    rng = np.random.default_rng(10)
    target, weights = WEIGHTED_TARGETS[weighting](rng, 6000)
    columns = rank_arrays(
        target, make_permutations(rng, NOISE[noise](rng, 6000), 200), weights=weights
    )
    assert 0.01 <= np.mean([column.p_value < 0.05 for column in columns]) <= 0.1
    assert sum(column.is_significant for column in columns) <= 1


def make_unequal_groups(rng, is_classification):
    """Larger groups have higher targets."""
    sizes = np.ceil(rng.lognormal(1, 1, 200)).astype(int)
    group_indices = np.arange(200).repeat(sizes)
    y = (np.log(sizes) + rng.normal(0, 0.5, 200))[group_indices] + rng.normal(
        0, 0.5, len(group_indices)
    )
    return group_indices, (y > 3, False) if is_classification else (y, True)


@pytest.mark.parametrize("noise", ["binary", "high cardinality", "continuous"])
@pytest.mark.parametrize("is_classification", [True, False])
def test_p_values_are_calibrated_on_unequal_groups(noise, is_classification):
    rng = np.random.default_rng(11)
    group_indices, target = make_unequal_groups(rng, is_classification)
    columns = [
        (x[group_indices], is_continuous)
        for x, is_continuous in make_permutations(rng, NOISE[noise](rng, 200))
    ]
    assert_calibrated(rank_arrays(target, columns, groups=encode_array("id", group_indices, False)))


def test_p_values_are_calibrated_for_row_level_column_in_weighted_groups():
    rng = np.random.default_rng(17)
    group_indices, (y, _) = make_unequal_groups(rng, is_classification=True)
    columns = make_permutations(rng, NOISE["high cardinality"](rng, len(y)), 200)
    dataset_fields = {
        "groups": encode_array("id", group_indices, False),
        "weights": np.where(y, 6.2, 0.55),
    }
    assert_calibrated(rank_arrays((y, False), columns, **dataset_fields))


def test_p_values_are_calibrated_in_small_weighted_strata():
    rng = np.random.default_rng(18)
    z, y = np.arange(4000) % 30, rng.random(4000) < 0.08
    columns = [(z, False), *make_permutations(rng, NOISE["continuous"](rng, 4000), 100)]
    actual = rank_arrays((y, False), columns, ["x0"], weights=np.where(y, 6.2, 0.55))
    assert sum(column.p_value < 0.05 for column in actual) <= 12


@pytest.mark.parametrize("row_count", [300, 3000])
def test_numeric_column_that_sets_weights_is_not_significant(row_count):
    rng, rejection_count = np.random.default_rng(12), 0
    for _ in range(40):
        x, y = rng.normal(size=(2, row_count))
        rejection_count += rank_arrays((y, True), [(x, True)], weights=np.exp(x))[0].p_value < 0.05
    assert rejection_count <= 5


def test_categorical_column_that_sets_weights_is_not_significant():
    rng, rejection_count = np.random.default_rng(16), 0
    for _ in range(60):
        district, y = rng.integers(0, 150, 400), rng.random(400) < 0.25
        weights = rng.lognormal(size=150)[district]
        rejection_count += (
            rank_arrays((y, False), [(district, False)], weights=weights)[0].p_value < 0.05
        )
    assert rejection_count <= 7


@pytest.mark.parametrize("noise", ["binary", "high cardinality", "continuous"])
def test_informative_column_is_significant_under_class_weights(noise):
    rng = np.random.default_rng(13)
    x, is_continuous = NOISE[noise](rng, 2000)
    y = rng.random(2000) < np.where(x > np.quantile(x, 0.4), 0.4, 0.01)
    (column,) = rank_arrays((y, False), [(x, is_continuous)], weights=np.where(y, 2.1, 0.7))
    assert column.p_value < 0.001


@pytest.mark.parametrize("is_classification", [True, False])
@pytest.mark.parametrize("given", [(), ("x0",)])
def test_significance_is_invariant_to_row_and_group_order(is_classification, given):
    rng = np.random.default_rng(14)
    group_indices, (y, is_regression) = make_unequal_groups(rng, is_classification)
    columns, weights = [make_sample(rng, 200) for make_sample in NOISE.values()], rng.random(len(y))

    def compute_statistics(order, names):
        actual = rank_arrays(
            (y[order], is_regression),
            [(x[group_indices][order], is_continuous) for x, is_continuous in columns],
            given,
            groups=encode_array("id", names[group_indices][order], False),
            weights=weights[order],
        )
        return np.array([(c.adjusted_gain, c.log10_p) for c in actual])

    first = compute_statistics(np.arange(len(y)), np.arange(200))
    assert compute_statistics(rng.permutation(len(y)), rng.permutation(200)) == pytest.approx(first)


def test_dominant_weight_prevents_significance():
    rng, weights = np.random.default_rng(0), np.append(1e9, np.ones(19))
    columns = [(rng.random(20), True), (rng.integers(0, 7, 20), False)]
    groups = encode_array("g", np.arange(20) % 9, False)
    y = np.arange(20) % 2, False
    actual = rank_arrays(y, columns, weights=weights, has_relative_weights=True, groups=groups)
    assert all(column.p_value > 0.05 for column in actual)
