from itertools import permutations

import numpy as np
import pytest

from splitscore.ranking.significance.analytic_null import make_g_moments, make_quadratic_moments
from splitscore.ranking.significance.shapes import Branches


def make_branches(sizes):
    return Branches(np.array([0, len(sizes)]), np.array(sizes, float), np.empty((len(sizes), 0)))


@pytest.mark.parametrize("sizes", [[1, 2, 4], [3, 0, 3], [1, 2], [1, 1], [1, 1, 2]])
def test_quadratic_moments_match_exhaustive_permutation(sizes):
    n, codes = sum(sizes), np.arange(len(sizes)).repeat(sizes)
    y = np.random.default_rng(0).lognormal(size=(n, 2))
    y -= y.mean(axis=0)
    basis = (codes == np.unique(codes)[:, None]) / np.sqrt(np.bincount(codes)[codes])
    statistics = [((basis @ y[list(order)]) ** 2).sum() for order in permutations(range(n))]
    fourth_powers = np.array([(((y**2).sum(axis=1)) ** 2).sum()])
    compute_moments = make_quadratic_moments(np.array([1.0 * n]), (y.T @ y)[None], fourth_powers)
    actual = compute_moments(make_branches(sizes))[:, 0]
    assert actual == pytest.approx([np.mean(statistics), np.var(statistics)])


def test_mean_of_g_matches_exhaustive_permutation():
    sizes, codes = [1, 2, 4], np.arange(3).repeat([1, 2, 4])
    expected = np.outer(sizes, [4, 2, 1]).ravel() / 7
    orders = permutations([0, 0, 0, 0, 1, 1, 2])
    tables = [np.bincount(3 * codes + order, minlength=9) for order in orders]
    g = [2 * (table * np.log(table.clip(1) / expected)).sum() for table in tables]
    mean, _ = make_g_moments(np.array([4.0, 2, 1]))(make_branches(sizes))
    assert mean == pytest.approx([np.mean(g)])
