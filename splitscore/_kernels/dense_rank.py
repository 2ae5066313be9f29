"""Dense ranking of floats: the sorted unique values, and each number's index among them.

A sort key holds 32 bits of a number above its index. Keys are sorted by the numbers' upper 32
bits, and the few that tie are then sorted by the lower 32 bits.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Index,
    Int32Buffer,
    Int64Buffer,
    UInt64Array,
    UInt64Buffer,
)
from cython.cimports.splitscore._kernels.bitmap_rank import rank_with_bitmap
from cython.cimports.splitscore._kernels.radix_sort import RADIX_COUNTS_LENGTH, sort_keys

LOW_MASK = cython.declare(cython.ulonglong, 0xFFFFFFFF)
SIGN_BIT = cython.declare(cython.ulonglong, 0x8000000000000000)


def compute_dense_ranks(matrix: Any) -> list[tuple[Any, Any, int]]:
    """Return the unique values, the ranks and the NaN count of each row of `matrix`.

    The rank of NaN is the number of unique values.
    """
    all_values, all_ranks = np.empty(matrix.shape), np.empty(matrix.shape, np.int32)
    numbers: Float64Array = matrix.ravel()
    bits: UInt64Array = matrix.ravel().view(np.uint64)
    values: Float64Buffer = all_values.ravel()
    ranks: Int32Buffer = all_ranks.ravel()
    unique_counts: Int64Buffer = np.empty(len(matrix), np.int64)
    length: Index = matrix.shape[1]
    keys: UInt64Buffer = np.empty(2 * length, np.uint64)
    radix_counts: Int32Buffer = np.empty(RADIX_COUNTS_LENGTH, np.int32)
    with cython.nogil:
        for row in range(unique_counts.shape[0]):
            start: Index = row * length
            stop: Index = start + length
            count: Index = rank_with_bitmap(numbers, start, stop, keys, values, ranks)
            if count < 0:
                key_count: Index = _sort_floats(numbers, bits, start, stop, keys, radix_counts)
                count = _rank_sorted_keys(numbers, start, stop, keys, key_count, values, ranks)
            unique_counts[row] = count
    nan_counts, results = np.isnan(matrix).sum(axis=1, dtype=np.int32).tolist(), []
    for row in range(unique_counts.shape[0]):
        unique_values = all_values[row, : unique_counts[row]]
        if 2 * unique_counts[row] <= length:  # A view would keep all of `all_values` in memory.
            unique_values = unique_values.copy()
        results.append((unique_values, all_ranks[row], nan_counts[row]))
    return results


def argsort_floats(numbers: Any) -> Any:
    """Return the indices that sort `numbers` stably. There must be no NaN."""
    keys, counts = np.empty(2 * len(numbers), np.uint64), np.empty(RADIX_COUNTS_LENGTH, np.int32)
    _sort_floats(numbers, numbers.view(np.uint64), 0, len(numbers), keys, counts)
    return keys[: len(numbers)].astype(np.uint32).view(np.int32)


def _rank_sorted_keys(
    numbers: Float64Array,
    start: Index,
    stop: Index,
    keys: UInt64Buffer,
    key_count: Index,
    values: Float64Buffer,
    ranks: Int32Buffer,
) -> Index:
    """Fill `values` and `ranks` from `start`, and return the number of unique values."""
    unique_count: Index = 0
    previous: cython.double = 0
    for i in range(key_count):
        index: Index = start + cython.cast(Index, keys[i] & LOW_MASK)
        number: cython.double = numbers[index] + 0.0  # -0.0 becomes 0.0.
        values[start + unique_count] = number
        unique_count += i == 0 or number != previous
        ranks[index] = unique_count - 1
        previous = number
    if key_count < stop - start:
        for i in range(start, stop):
            if numbers[i] != numbers[i]:
                ranks[i] = unique_count
    return unique_count


def _sort_floats(
    numbers: Float64Array,
    bits: UInt64Array,
    start: Index,
    stop: Index,
    keys: UInt64Buffer,
    radix_counts: Int32Buffer,
) -> Index:
    """Write sorted keys for `numbers[start:stop]`, skipping NaN, and return the number of keys.

    `bits` is a view of `numbers`. The second half of `keys` is scratch space.
    """
    key_count: Index = 0
    for i in range(stop - start):
        if numbers[start + i] == numbers[start + i]:
            key: cython.ulonglong = _to_sortable(cython.cast(cython.ulonglong, bits[start + i]))
            keys[key_count] = (key >> 32 << 32) | i
            key_count += 1
    sort_keys(keys, 0, key_count, 32, radix_counts)
    tie_start: Index = 0
    while tie_start < key_count:
        tie_stop: Index = tie_start + 1
        while tie_stop < key_count and keys[tie_stop] >> 32 == keys[tie_start] >> 32:
            tie_stop += 1
        if tie_stop > tie_start + 1:
            is_sorted: cython.bint = True
            for i in range(tie_start, tie_stop):
                index: Index = cython.cast(Index, keys[i] & LOW_MASK)
                key = _to_sortable(cython.cast(cython.ulonglong, bits[start + index]))
                keys[i] = (key & LOW_MASK) << 32 | index
                is_sorted &= i == tie_start or keys[i - 1] < keys[i]
            if not is_sorted:
                sort_keys(keys, tie_start, tie_stop, 32, radix_counts)
        tie_start = tie_stop
    return key_count


def _to_sortable(bits: cython.ulonglong) -> cython.ulonglong:
    """Map a float's bits to an unsigned integer with the same sort order as the float."""
    return bits ^ (SIGN_BIT | (bits >> 63) * (SIGN_BIT - 1))
