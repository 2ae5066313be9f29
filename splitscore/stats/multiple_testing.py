"""Correct p-values for the number of hypotheses tested."""

from collections.abc import Sequence
from math import inf

FAMILY_WISE_ERROR_RATE = 0.05


def apply_holm_correction(
    log10_p_values: Sequence[float | None], hypothesis_count: int
) -> list[bool]:
    """Return whether each p-value is significant at `FAMILY_WISE_ERROR_RATE`, in input order.

    `hypothesis_count` exceeds `len(log10_p_values)` when candidates were screened out.
    None, for a hypothesis without a valid test, is never significant.
    """
    critical_value = -inf
    for rejected_count, log10_p in enumerate(sorted(x for x in log10_p_values if x is not None)):
        if 10**log10_p * (hypothesis_count - rejected_count) >= FAMILY_WISE_ERROR_RATE:
            break
        critical_value = log10_p
    return [x is not None and x <= critical_value for x in log10_p_values]
