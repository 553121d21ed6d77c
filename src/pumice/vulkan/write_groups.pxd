cimport cython
from libc.stdint cimport uint32_t

from pumice.vulkan.box cimport Box
from pumice.vulkan.structs cimport Bounds, BoundsList

@cython.final
cdef class WriteGroup:
    cdef uint32_t number
    cdef BoundsList members
    cdef Bounds all, older
    cdef Py_ssize_t older_count

    cdef bint admit(self, Box box) except -1

cdef Bounds bounds_of(Box box) noexcept
cdef bint meet(Bounds *a, Bounds *b) noexcept
