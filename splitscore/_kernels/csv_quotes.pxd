cdef bint _is_newline(unsigned char) noexcept nogil
