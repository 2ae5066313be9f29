cimport cython

from splitscore._kernels.arrays cimport (
    Float64Buffer, Float64MatrixBuffer, Index, Int32Array, Int32Buffer, UInt8Buffer
)
from splitscore._kernels.histogram_splitter cimport HistogramSplitter


@cython.final
cdef class LookaheadSearch(HistogramSplitter):
    cdef Int32Array widths
    cdef Int32Buffer parents, split_features, max_leaf_counts
    cdef Float64Buffer gains
    cdef Float64MatrixBuffer feature_gains
    cdef UInt8Buffer branches
    cdef Index split_count, max_leaves
    cdef double min_gain, min_split_size

    cdef void expand_node(self, Index, Index, Index, Index, Index) noexcept nogil
