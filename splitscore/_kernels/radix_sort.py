"""Radix sort of 64-bit keys that hold a value in the upper 32 bits and an index in the lower.

NumPy's sort needs the GIL, and takes five times as long on some processors.
"""

import cython
from cython.cimports.splitscore._kernels.arrays import Index, Int32Buffer, UInt64Buffer

MAX_DIGIT_BITS = cython.declare(Index, 11)
MAX_INSERTION_SORT_LENGTH = cython.declare(Index, 128)
RADIX_COUNTS_LENGTH = 3 << 11


def sort_keys(
    keys: UInt64Buffer, start: Index, stop: Index, bit_count: Index, counts: Int32Buffer
) -> None:
    """Sort `keys[start:stop]`, whose values have `bit_count` bits and whose indices ascend.

    The second half of `keys` is scratch space, as is `counts`, of length `RADIX_COUNTS_LENGTH`.
    """
    digit_bits: Index = 1
    while (stop - start) >> digit_bits and digit_bits < MAX_DIGIT_BITS:
        digit_bits += 1
    if stop - start > MAX_INSERTION_SORT_LENGTH:
        pass_count: Index = (bit_count + digit_bits - 1) // digit_bits
        digit_bits = (bit_count + pass_count - 1) // pass_count
        _sort_digits(keys, start, stop, 32, digit_bits, pass_count, counts)
        return
    if stop - start > 8:  # If the values are ranks, the top digit alone nearly sorts them.
        digit_bits = min(digit_bits + 1, bit_count)
        _sort_digits(keys, start, stop, 32 + bit_count - digit_bits, digit_bits, 1, counts)
    for i in range(start + 1, stop):
        key: cython.ulonglong = keys[i]
        j: Index = i
        while j > start and keys[j - 1] > key:
            keys[j] = keys[j - 1]
            j -= 1
        keys[j] = key


def _sort_digits(
    keys: UInt64Buffer,
    start: Index,
    stop: Index,
    shift: Index,
    digit_bits: Index,
    pass_count: Index,
    counts: Int32Buffer,
) -> None:
    """Sort stably by `pass_count` digits, of which the least significant starts at bit `shift`."""
    scratch_offset: Index = keys.shape[0] // 2
    mask: Index = (1 << digit_bits) - 1
    source: Index = scratch_offset * (pass_count & 1)  # The last pass must write to the first half.
    for i in range(pass_count << digit_bits):
        counts[i] = 0
    for i in range(start, stop):
        key: cython.ulonglong = keys[i]
        keys[source + i] = key
        for pass_index in range(pass_count):
            digit: Index = cython.cast(Index, key >> (shift + pass_index * digit_bits) & mask)
            counts[(pass_index << digit_bits) + digit] += 1
    for pass_index in range(pass_count):
        first_bucket: Index = pass_index << digit_bits
        offset: cython.int = start
        for i in range(first_bucket, first_bucket + mask + 1):
            counts[i], offset = offset, offset + counts[i]
        destination: Index = scratch_offset - source
        for i in range(source + start, source + stop):
            key = keys[i]
            bucket: Index = first_bucket + cython.cast(Index, key >> shift & mask)
            keys[destination + counts[bucket]] = key
            counts[bucket] += 1
        source = destination
        shift += digit_bits
