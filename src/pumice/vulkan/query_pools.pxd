cimport cython
from libc.stdint cimport int32_t, uint32_t

from pumice.vulkan.context cimport Context, Handle


@cython.final
cdef class Queries:
    cdef Handle pool
    cdef uint32_t first, count
    cdef list idle


@cython.final
cdef class QueryPools:
    cdef Context context
    cdef dict idle

    cdef Queries take(self, int32_t kind, uint32_t count)
