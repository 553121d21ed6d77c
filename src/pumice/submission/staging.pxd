cimport cython
from libc.stdint cimport uint64_t

from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.memory cimport Pool, Span


@cython.final
cdef class Staging:
    cdef Allocator allocator
    cdef readonly Pool pool
    cdef list steps
    cdef object growing

    cdef Span take(self, uint64_t size)


@cython.final
cdef class UniformRing:
    cdef Allocator allocator
    cdef Pool pool

    cdef Span take(self, uint64_t size)
    cdef trim(self)

cdef store(Span span, uint64_t offset, Box box, array)
cdef Span store_all(Span span, list[CommandStream] streams)
cdef uint64_t count_staged(list[CommandStream] streams) noexcept
cdef uint64_t count_uniforms(list[CommandStream] streams) noexcept
