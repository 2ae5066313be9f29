# The C types of the aliases in arrays.py.

ctypedef Py_ssize_t Index

ctypedef const unsigned char[::1] UInt8Array
ctypedef const int[::1] Int32Array
ctypedef const long long[::1] Int64Array
ctypedef const unsigned long long[::1] UInt64Array
ctypedef const double[::1] Float64Array
ctypedef const double[:, ::1] Float64Matrix

ctypedef unsigned char[::1] UInt8Buffer
ctypedef int[::1] Int32Buffer
ctypedef long long[::1] Int64Buffer
ctypedef unsigned long long[::1] UInt64Buffer
ctypedef double[::1] Float64Buffer
ctypedef double[:, ::1] Float64MatrixBuffer
