"""The tie-breaking rule: among nearly equal scores, the first wins."""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import Float64Matrix, Int32Buffer


def argmax_with_tolerance(
    scores: Float64Matrix, absolute_tolerance: float, relative_tolerance: float
) -> Any:
    """Return the index of each row's best score, or -1 if none exceeds `absolute_tolerance`.

    A later score replaces the best so far only if it is larger by more than both tolerances.
    """
    result = np.full(scores.shape[0], -1, np.int32)
    best_indices: Int32Buffer = result
    with cython.nogil:
        for row in range(scores.shape[0]):
            threshold: float = absolute_tolerance
            for i in range(scores.shape[1]):
                if scores[row, i] > threshold:
                    threshold = scores[row, i] * (1 + relative_tolerance) + absolute_tolerance
                    best_indices[row] = i
    return result
