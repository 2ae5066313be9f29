from splitscore._kernels.arrays cimport (
    Float64Buffer, Float64MatrixBuffer, Index, Int32Array, Int32Buffer, UInt8Array, UInt8Buffer
)


cdef class HistogramSplitter:
    cdef UInt8Array bins, is_categorical
    cdef Int32Array bin_offsets, features
    cdef Int32Buffer rows, right_rows, bin_order
    cdef Float64Buffer statistics, totals, left_totals, sort_keys
    cdef Float64MatrixBuffer histograms
    cdef Index feature_count, output_count, statistic_count, size_index
    cdef Index ordered_bin_count, best_position
    cdef bint is_missing_left
    cdef double l2_penalty, min_size, category_penalty, category_smoothing

    cdef void build_histogram(self, Index, Index, Index) noexcept nogil
    cdef void sum_histogram(self, Index) noexcept nogil
    cdef double find_best_split(self, Index, Index) noexcept nogil
    cdef void order_bins(self, Index, Index) noexcept nogil
    cdef Index find_sort_output(self, Index, Index) noexcept nogil
    cdef void write_branches(self, Index, Index, UInt8Buffer, Index) noexcept nogil
    cdef Index split_node(self, Index, Index, Index, Index, Index, UInt8Buffer, Index) noexcept nogil
