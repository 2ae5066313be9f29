cimport cython

from splitscore._kernels.arrays cimport (
    Index, Int32Buffer, Int64Array, Int64Buffer, UInt8Array, UInt8Buffer, UInt64Buffer,
)

ctypedef const unsigned char* Pointer

cdef Pointer _get_pointer(UInt8Array) noexcept nogil
cdef unsigned long long _load_word(Pointer, Index, Index, Index) noexcept nogil
cdef bint _is_whitespace(unsigned char) noexcept nogil


@cython.final
cdef class StringDictionary:
    cdef readonly Index count
    cdef UInt8Buffer data
    cdef Int64Buffer offsets
    cdef UInt64Buffer keys
    cdef Int32Buffer slots
    cdef int hash_shift

    cdef Index _encode_strings(
        self, UInt8Array, Int64Array, Int64Array, Int32Buffer, Index, bint
    ) noexcept nogil
    cdef inline Index _hash_to_slot(self, unsigned long long) noexcept nogil
    cdef inline bint _is_equal(self, Index, Pointer, Pointer, Index, Index, Index) noexcept nogil
