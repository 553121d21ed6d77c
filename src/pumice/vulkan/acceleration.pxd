cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan cimport vk
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Handle


@cython.final
cdef class Geometry:
    cdef int kind
    cdef uint64_t primitives, stride, vertices, index_size
    cdef Box data, indices
    cdef bint opaque


@cython.final
cdef class Structure:
    cdef readonly Handle owned
    cdef readonly uint64_t address
    cdef readonly object form, hit_groups
    cdef vk.AccelerationStructureBuildGeometryInfoKHR info
    cdef vk.AccelerationStructureBuildSizesInfoKHR sizes
    cdef bytes geometries, ranges
    cdef list inputs, members, pins
    cdef dict holders
    cdef bint is_top, stale

    cdef Backing place(self, Allocator allocator, uint64_t size, name)

cdef Backing new_structure(Allocator allocator, list[Geometry] geometries, uint32_t flags, name)
cdef Backing new_scratch(Allocator allocator, Structure structure, bint refit)
cdef copy_instances(CommandStream stream, Backing packed, Structure structure)
cdef use_for_build(CommandStream stream, Backing target, bint refit)
cdef Py_ssize_t record_build(CommandStream stream, Backing target, bint refit, Backing scratch, command) except -1
cdef Handle record_measures(CommandStream stream, list[Backing] targets)
cdef uint64_t read_measure(Handle pool, uint32_t query) except? 0
cdef Backing record_compaction(CommandStream stream, Allocator allocator, Backing source, uint64_t size)
