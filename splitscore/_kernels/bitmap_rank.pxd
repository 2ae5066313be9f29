from splitscore._kernels.arrays cimport Float64Array, Float64Buffer, Index, Int32Buffer, UInt64Buffer

cdef Index rank_with_bitmap(
    Float64Array, Index, Index, UInt64Buffer, Float64Buffer, Int32Buffer
) noexcept nogil
cdef Index _count_set_bits(unsigned long long) noexcept nogil
