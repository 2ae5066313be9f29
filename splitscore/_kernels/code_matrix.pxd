from splitscore._kernels.arrays cimport Index, Int32Array, Int32Buffer, UInt8Array


cdef class CodeMatrix:
    cdef unsigned char[:, ::1] codes8
    cdef unsigned short[:, ::1] codes16
    cdef unsigned int[:, ::1] codes32
    cdef Int32Array item_sizes, slots
    cdef readonly Int32Array missing_codes
    cdef readonly UInt8Array is_continuous, has_missing
    cdef readonly list column_codes

    cdef int get_code(self, Index, Index) noexcept nogil
    cdef void take_codes(self, Index, Int32Array, Index, Index, Int32Buffer) noexcept nogil
