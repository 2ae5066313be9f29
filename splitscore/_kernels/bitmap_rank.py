"""Dense ranking, without sorting, of numbers that have few decimal digits.

Prices, counts and measurements are integer multiples of a step such as 0.01. A bitmap has one bit
per multiple in their range, and a number's rank is the count of set bits below its own. Each word
holds 32 bits of the bitmap in its lower half, and the count for all earlier words in its upper.
"""

import cython
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Index,
    Int32Buffer,
    UInt64Buffer,
)

MAX_MAGNITUDE = cython.declare(cython.double, 2.0**48)  # Multiples up to this size are exact.
MAX_SCALE = cython.declare(cython.double, 1e12)
ROUNDING_OFFSET = cython.declare(cython.double, 1.5 * 2.0**52)  # Adding it rounds to an integer.


def rank_with_bitmap(
    numbers: Float64Array,
    start: Index,
    stop: Index,
    bitmap: UInt64Buffer,
    values: Float64Buffer,
    ranks: Int32Buffer,
) -> Index:
    """Fill `values` and `ranks` from `start`. Return the unique count, or -1 if no step fits."""
    capacity: cython.double = min(32.0 * bitmap.shape[0], 2.0**31) - 2
    scale: cython.double = 1
    low: cython.double = MAX_MAGNITUDE
    high: cython.double = -MAX_MAGNITUDE
    for i in range(start, stop):
        number: cython.double = numbers[i]
        if number != number:
            continue
        low, high = min(low, number), max(high, number)
        if high > MAX_MAGNITUDE or low < -MAX_MAGNITUDE:
            return -1
        while (number * scale + ROUNDING_OFFSET - ROUNDING_OFFSET) / scale != number:
            scale *= 10
            if scale > MAX_SCALE or (high - low) * scale > capacity:
                return -1
    if high < low or (high - low) * scale > capacity or max(high, -low) * scale > MAX_MAGNITUDE:
        return -1

    offset: cython.double = 0.5 - low * scale
    nan_bit: Index = cython.cast(Index, high * scale + offset) + 1
    one: cython.ulonglong = 1
    for i in range((nan_bit >> 5) + 1):
        bitmap[i] = 0
    for i in range(start, stop):
        number = numbers[i]
        bit: Index = cython.cast(Index, number * scale + offset) if number == number else nan_bit
        ranks[i] = bit
        bitmap[bit >> 5] |= one << (bit & 31)
    set_bit_count: Index = 0
    for i in range((nan_bit >> 5) + 1):
        word: cython.ulonglong = cython.cast(cython.ulonglong, bitmap[i])
        bitmap[i] = word | cython.cast(cython.ulonglong, set_bit_count) << 32
        set_bit_count += _count_set_bits(word)
    for i in range(start, stop):
        bit = cython.cast(Index, ranks[i])
        word = cython.cast(cython.ulonglong, bitmap[bit >> 5])
        rank: Index = (word >> 32) + _count_set_bits(word & ((one << (bit & 31)) - 1))
        ranks[i] = rank
        values[start + rank] = numbers[i] + 0.0  # -0.0 becomes 0.0.
    return set_bit_count - cython.cast(Index, bitmap[nan_bit >> 5] >> (nan_bit & 31) & 1)


def _count_set_bits(bits: cython.ulonglong) -> Index:
    """Return the population count of a value below 2**32."""
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24 & 0xFF
