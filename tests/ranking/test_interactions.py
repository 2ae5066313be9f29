import numpy as np
import pytest

from splitscore.options import RankOptions
from splitscore.ranking import interactions
from splitscore.ranking.rank import rank_dataset
from tests.tables import make_dataset


def run_pair_search(x, y):
    table = {f"x{i}": values.tolist() for i, values in enumerate(x)}
    return rank_dataset(
        make_dataset(table | {"y": y.tolist()}), RankOptions(pairs=True)
    ).pair_search


@pytest.mark.parametrize("max_pairs", [20_000, 40])
def test_pair_search_finds_xor_among_noise(monkeypatch, max_pairs):
    monkeypatch.setattr(interactions, "MAX_PAIRS", max_pairs)
    rng = np.random.default_rng(0)
    x = [*rng.normal(size=(16, 1000)), *rng.integers(0, 2, (16, 1000)).astype(str)]
    y = (x[3] > 0) ^ (x[20] == "1") ^ (rng.random(1000) < 0.1)
    search = run_pair_search(x, y.astype(str))
    assert [pair.columns for pair in search.pairs if pair.is_significant] == [("x3", "x20")]
    assert search.pairs[0].columns == ("x3", "x20")
    assert ("Every pair" in search.method) == (max_pairs > 496)


def test_pair_search_ignores_additive_effects():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 3000))
    search = run_pair_search(x, x[:3].sum(axis=0) + rng.normal(size=3000))
    assert not any(pair.is_significant for pair in search.pairs)
