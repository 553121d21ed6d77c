cpdef bint is_raw(data) except -1
cpdef bint is_pillow(data) except -1
cpdef as_array(data)
cpdef bint same_shape(tuple a, tuple b) except -1
cdef bint is_contiguous(array) except -1
cdef Py_ssize_t count_bytes(array) except -1
