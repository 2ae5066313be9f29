import pytest

from splitscore.stats.criteria import compute_entropy, compute_gini


def test_entropy_matches_textbook_values():
    entropies = compute_entropy([[9, 5, 0], [2, 1, 1], [0, 0, 0]])
    assert entropies == pytest.approx([0.940286, 1.5, 0])


def test_entropy_of_a_pure_node_is_not_negative_zero():
    assert str(compute_entropy([3, 0])) == "0.0"


def test_gini_matches_textbook_values():
    assert compute_gini([[9, 5], [4, 0]]) == pytest.approx([45 / 98, 0])
