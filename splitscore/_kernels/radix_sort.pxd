from splitscore._kernels.arrays cimport Index, Int32Buffer, UInt64Buffer

cdef Index RADIX_COUNTS_LENGTH

cdef void sort_keys(UInt64Buffer, Index, Index, Index, Int32Buffer) noexcept nogil
cdef void _sort_digits(UInt64Buffer, Index, Index, Index, Index, Index, Int32Buffer) noexcept nogil
