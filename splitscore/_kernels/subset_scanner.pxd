from splitscore._kernels.arrays cimport (
    Float64Buffer, Float64MatrixBuffer, Index, Int32Buffer, UInt8Buffer,
)
from splitscore._kernels.split_scanner cimport SplitScanner


cdef class SubsetScanner(SplitScanner):
    cdef Index category_count
    cdef Int32Buffer offsets, order, scratch_codes, scratch_labels
    cdef Float64Buffer means, scratch_weights, scratch_targets
    cdef Float64Buffer category_weights, known_products, left_products
    cdef Float64MatrixBuffer gram_matrix
    cdef UInt8Buffer is_left

    cdef void score_categorical(self, Index, Index, Index, double, double) noexcept nogil
    cdef void index_categories(self, Index, Index) noexcept nogil
    cdef void sort_categories(self, Index) noexcept nogil
    cdef void reorder_cells(self, Index) noexcept nogil
    cdef void search_exhaustively(self, double, double) noexcept nogil
    cdef void search_greedily(self, double, double) noexcept nogil
    cdef void reset_sides(self) noexcept nogil
    cdef void move_category(self, Index) noexcept nogil
    cdef bint update_best_split(self, double, double) noexcept nogil
