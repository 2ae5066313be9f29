from splitscore._kernels.arrays cimport (
    Float64Buffer, Float64MatrixBuffer, Index, Int32Array, Int32Buffer,
)
from splitscore._kernels.code_matrix cimport CodeMatrix

cdef int STOP, FRACTIONAL, UNKNOWN


cdef class Router:
    cdef CodeMatrix matrix
    cdef object tree_arrays
    cdef Int32Buffer first_child, child_count, split_index, fallback
    cdef Float64Buffer node_weight
    cdef Float64MatrixBuffer target_stats
    cdef Int32Array first_surrogate, surrogate_count
    cdef Int32Array column, threshold_code, is_flipped, first_entry, entry_count, is_multiway
    cdef Int32Array entry_code, entry_branch

    cdef int route_code(self, Index, int) noexcept nogil
    cdef void route_rows(self, Index, Int32Array, Index, Index, Int32Buffer) noexcept nogil
    cdef int route_by_surrogates(self, Index, Index, Index, Index) noexcept nogil
