from splitscore._kernels.arrays cimport (
    Float64Array, Float64Buffer, Index, Int32Buffer, UInt64Array, UInt64Buffer,
)

cdef Index _rank_sorted_keys(
    Float64Array, Index, Index, UInt64Buffer, Index, Float64Buffer, Int32Buffer
) noexcept nogil
cdef Index _sort_floats(
    Float64Array, UInt64Array, Index, Index, UInt64Buffer, Int32Buffer
) noexcept nogil
cdef unsigned long long _to_sortable(unsigned long long) noexcept nogil
