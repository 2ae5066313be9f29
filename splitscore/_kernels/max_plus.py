"""Max-plus convolution, which divides a leaf budget optimally between two subtrees."""

from typing import Any

import numpy as np
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Index,
    Int32Buffer,
)


def convolve_max_plus(
    left: Float64Array, right: Float64Array, max_length: Index
) -> tuple[Any, Any]:
    """Return the maximum of `left[i] + right[j]`, and its `j`, for each `i + j < max_length`."""
    length: Index = min(left.shape[0] + right.shape[0] - 1, max_length)
    results = np.full(length, -np.inf), np.zeros(length, np.int32)
    maxima: Float64Buffer = results[0]
    right_indices: Int32Buffer = results[1]
    for j in range(min(right.shape[0], length)):
        for i in range(min(left.shape[0], length - j)):
            if left[i] + right[j] > maxima[i + j]:
                maxima[i + j] = left[i] + right[j]
                right_indices[i + j] = j
    return results
