cimport cython
from libc.stdint cimport uint64_t

from pumice.resources.buffer cimport Buffer
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.context cimport Context
from pumice.vulkan.memory cimport Pool

@cython.final
cdef class Buffers:
    cdef object home
    cdef Context context
    cdef Pool pool
    cdef uint64_t largest, largest_pooled

    cpdef Buffer plain(self, uint64_t size)
    cdef Buffer _wrap(self, Backing backing)
