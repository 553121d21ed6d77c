from libc.stdint cimport int64_t

cpdef int64_t check_int(str parameter, value, int64_t low=*, int64_t high=*) except? -1
cpdef double check_float(str parameter, value, double low=*, double high=*) except? -1
cpdef bint check_bool(str parameter, value) except -1
cpdef tuple check_sequence(str parameter, value, Py_ssize_t fewest, Py_ssize_t most)
cpdef str check_name(name)
cpdef bint is_number(value) except -1
cpdef tuple as_tuple(value)
cdef choose(str parameter, name, dict options)
