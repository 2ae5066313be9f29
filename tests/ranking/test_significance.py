import numpy as np
import pytest

from tests.ranking.simulation import (
    NOISE,
    TARGETS,
    assert_calibrated,
    make_permutations,
    rank_arrays,
)


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("target", TARGETS)
def test_p_values_are_calibrated_on_noise(noise, target):
    rng = np.random.default_rng(1)
    assert_calibrated(
        rank_arrays(TARGETS[target](rng, 400), make_permutations(rng, NOISE[noise](rng, 400)))
    )


@pytest.mark.parametrize("noise", ["continuous", "ties and NaN"])
def test_p_values_are_calibrated_on_zero_inflated_target(noise):
    rng = np.random.default_rng(15)
    claims = (rng.random(6000) < 0.05) * rng.lognormal(size=6000)
    columns = rank_arrays((claims, True), make_permutations(rng, NOISE[noise](rng, 6000), 800))
    assert 0.03 <= np.mean([column.p_value < 0.05 for column in columns]) <= 0.08


@pytest.mark.parametrize(("cardinality", "noise"), [(2, "continuous"), (20, "binary")])
def test_conditional_p_values_are_calibrated_on_confounded_noise(cardinality, noise):
    rng = np.random.default_rng(5)
    z = np.arange(600) % cardinality
    y = (rng.random(600) < 0.3 + 0.4 * (z % 2)).astype(int)
    columns = [
        (x + z % 2, is_continuous)
        for x, is_continuous in make_permutations(rng, NOISE[noise](rng, 600), 250)
    ]
    assert_calibrated(rank_arrays((y, False), [(z, False), *columns], given=["x0"]))


@pytest.mark.parametrize(("noise_std", "max_rejections"), [(0.5, 4), (0.1, 4)])
def test_noisy_copy_of_given_column_is_not_significant(noise_std, max_rejections):
    rng = np.random.default_rng(19)
    z = rng.normal(size=3000)
    noisy_copies = [(z + rng.normal(0, noise_std, 3000), True) for _ in range(30)]
    actual = rank_arrays((z + rng.normal(0, 0.5, 3000), True), [(z, True), *noisy_copies], ["x0"])
    assert sum(column.p_value < 0.05 for column in actual) <= max_rejections


def test_adjusted_gain_ranks_signal_above_high_cardinality_noise():
    rng = np.random.default_rng(6)
    signal = rng.integers(0, 2, 2000)
    y = (rng.random(2000) < 0.4 + 0.2 * signal).astype(int)
    noise = make_permutations(rng, (rng.integers(0, 300, 2000), False), 20)
    first, *others = rank_arrays((y, False), [(signal, False), *noise])
    assert (first.name, first.is_significant) == ("x0", True)
    assert all(other.gain > first.gain and not other.is_significant for other in others)


def test_log_p_values_stay_ordered_after_underflow():
    rng = np.random.default_rng(7)
    y = np.arange(20_000) % 2
    columns = rank_arrays(
        (y, False), [(y + rng.normal(0, s, 20_000), True) for s in (0.3, 0.5, 0.7)]
    )
    assert columns[0].log10_p < columns[1].log10_p < columns[2].log10_p < -400


def test_p_value_of_tiny_table_is_nearly_exact():
    (column,) = rank_arrays((np.arange(8) // 4, False), [(np.arange(8) // 4, False)])
    assert column.p_value == pytest.approx(2 / 70, rel=0.25)
