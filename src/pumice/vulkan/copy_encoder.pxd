cimport cython
from libc.stdint cimport uintptr_t

from pumice.sync.support cimport Bytes
from pumice.vulkan cimport ops, vk


@cython.final
cdef class CopyEncoder:
    cdef vk.Api *api
    cdef uintptr_t commands
    cdef ops.Copy copy
    cdef Bytes regions
    cdef Py_ssize_t count

    cdef int add(self, uintptr_t commands, ops.Copy *op, ops.Source *source) except -1 nogil
    cdef void flush(self) noexcept nogil
