from splitscore._kernels.arrays cimport Index
from splitscore._kernels.split_scanner cimport SplitScanner


cdef class MdlScanner(SplitScanner):
    cdef double range_weight, range_class_count

    cdef void score_continuous(self, Index, Index, Index, double, double) noexcept nogil
    cdef void split_range(self, Index, Index, Index, Index) noexcept nogil
    cdef double summarize_range(self, Index, Index) noexcept nogil
