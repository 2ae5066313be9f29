cimport cython

from splitscore._kernels.arrays cimport Float64Array, Float64Buffer, Index, Int32Array


@cython.final
cdef class ComplexityCalculator:
    cdef Int32Array first_child, child_count
    cdef Float64Array risk
    cdef Float64Buffer complexity
    cdef double alpha, subtree_risk, subtree_split_count

    cdef void evaluate_subtree(self, Index, double) noexcept nogil
    cdef void clip_complexities(self, Index, double) noexcept nogil
