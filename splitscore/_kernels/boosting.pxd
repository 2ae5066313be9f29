cimport cython

from splitscore._kernels.arrays cimport (
    Float64Array, Float64Buffer, Float64Matrix, Float64MatrixBuffer, Index, Int32Buffer,
    UInt8Array, UInt8Buffer
)
from splitscore._kernels.histogram_splitter cimport HistogramSplitter


@cython.final
cdef class GradientBooster(HistogramSplitter):
    cdef Float64Matrix targets
    cdef Float64Array weights
    cdef Float64MatrixBuffer scores, hessians, leaf_values
    cdef Float64Buffer predictions
    cdef double[:, :, ::1] node_sums, gains
    cdef UInt8Array is_held_out
    cdef UInt8Buffer branches
    cdef Int32Buffer split_features, leaves
    cdef Index training_count, tree_count
    cdef bint is_classification
    cdef double learning_rate, mean_hessian
    cdef readonly double dispersion
    cdef readonly object held_out_losses

    cdef double compute_gradients(self) noexcept nogil
    cdef void grow_node(self, Index, Index, Index, Index, Index, Index) noexcept nogil
    cdef void find_leaves(self, Index, UInt8Array, Int32Buffer) noexcept nogil
    cdef void fit_leaf_values(self, Index) noexcept nogil
    cdef void add_leaf_values(self, Index, Int32Buffer, Float64MatrixBuffer) noexcept nogil
