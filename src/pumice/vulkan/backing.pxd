cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.formats cimport FormatInfo
from pumice.sync.resource_state cimport ResourceState
from pumice.vulkan cimport vk
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.memory cimport Span
from pumice.vulkan.structs cimport ViewShape


@cython.final
cdef class ImageShape:
    cdef readonly FormatInfo format
    cdef readonly tuple formats, size
    cdef readonly uint32_t dimensions, mips, layers, samples, aspects, usage, flags
    cdef uint32_t extent[3]


@cython.final
cdef class Backing(ResourceState):
    cdef readonly Context context
    cdef readonly Span span
    cdef readonly Handle owned
    cdef readonly uint32_t usage
    cdef readonly ImageShape shape
    cdef dict views
    cdef list recent_views
    cdef uint64_t address
    cdef public object share, structure
    cdef object __weakref__

    cpdef ensure(self)
    cpdef Span memory(self)
    cpdef uint64_t device_address(self) except 0
    cdef int check_buffer_usage(self, uint32_t usage) except -1
    cdef uint64_t whole_handle(self) except 0
    cdef Handle view(self, ViewShape *shape)
    cdef Handle _make_view(self, ViewShape *shape)
    cdef _bind(self, Allocator allocator, str kind, bint export)

cdef Backing plain_buffer(Allocator allocator, uint64_t size, str kind)
cdef Backing scratch_buffer(Allocator allocator, uint64_t size, str kind, str name)
cdef Backing structure_buffer(Allocator allocator, uint64_t size, bint holds_structure, name)
cpdef Backing own_buffer(Allocator allocator, uint64_t size, uint32_t usage, str kind, bint shared, bint export, name)
cpdef Backing borrowed_image(Context context, uint64_t handle, ImageShape shape, name)
cdef Backing own_image(Allocator allocator, ImageShape shape, bint shared, name)
cdef vk.ImageFormatListCreateInfo format_list(tuple formats, int32_t *storage)
