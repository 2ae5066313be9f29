from math import log10

from splitscore.stats.multiple_testing import apply_holm_correction


def test_holm_correction_depends_on_hypothesis_count():
    assert apply_holm_correction([-1, -3, -2], 3) == [False, True, True]
    assert apply_holm_correction([-1, -3, -2], 30) == [False, True, False]


def test_holm_correction_steps_down_until_first_acceptance():
    assert apply_holm_correction([log10(0.04), log10(0.02)], 2) == [True, True]
    assert apply_holm_correction([log10(0.04), log10(0.03)], 2) == [False, False]
