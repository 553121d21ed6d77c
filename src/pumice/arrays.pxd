from libc.stdint cimport uint64_t

cpdef bint is_raw(data) except -1
cpdef bint is_pillow(data) except -1
cpdef as_array(data)
cdef bint has_lengths(array, uint64_t *lengths, Py_ssize_t count) except -1
cpdef bint has_shape(array, tuple shape) except -1
cdef empty(tuple shape, dtype)
cdef bint is_contiguous(array) except -1
cdef Py_ssize_t count_bytes(array) except -1
