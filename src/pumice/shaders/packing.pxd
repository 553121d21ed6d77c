cimport cython
from libc.stdint cimport int64_t, uint64_t

from pumice.shaders.axes cimport Axes, Source


@cython.final
cdef class Field:
    cdef str name, path
    cdef object dtype
    cdef tuple fields, shape
    cdef char kind
    cdef int size
    cdef int64_t low
    cdef uint64_t high
    cdef Py_ssize_t offset, origin
    cdef bint is_pointer, has_pointers
    cdef Axes axes

    cdef int put(self, value, char *at, Axes *axes, int first) except -1
    cdef int _put_structs(self, value, char *at, Axes *axes, int first) except -1
    cdef _refuse_names(self, names)
    cdef bint _put_pointers(self, value, char *at, Axes *axes, int first) except -1
    cdef bint _put_numbers(self, value, char *at, Axes *axes, int first) except -1
    cdef bint _put_array(self, value, char *at, Axes *axes, int first) except -1
    cdef int _convert(self, char *source, Source *form, char *at, Axes *axes, int axis) except -1
    cdef int _put_float(self, double number, char *at) except -1
    cdef int _put_int(self, uint64_t bits, bint negative, char *at) except -1
    cdef _misfit(self, number)


@cython.final
cdef class Packer:
    cdef readonly object block
    cdef readonly Py_ssize_t size
    cdef str signature
    cdef Field root, only
    cdef Py_ssize_t aligned_size, padded_size

    cdef int pack_into(self, value, char *at, list[object] found) except -1
    cpdef pack_rows(self, rows, list[object] found=*)
    cdef int _put(self, value, char *at, Axes *axes) except -1
    cdef int _put_bytes(self, bytes given, char *at) except -1
    cdef bint _is_bytes(self, value, int ndim) except -1

cpdef snapshot(value, spare=*, int depth=*)
