cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.sync.records cimport Uses
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.descriptors cimport DescriptorSet

@cython.final
cdef class Feed:
    cdef readonly object name, block, signature
    cdef Py_ssize_t size

@cython.final
cdef class Variant:
    cdef Handle pipeline
    cdef bint writes_depth
    cdef uint32_t strides[32]
    cdef uint32_t extents[32]
    cdef uint32_t alignments[32]

@cython.final
cdef class Bindings:
    cdef readonly object program, name
    cdef Context context
    cdef DescriptorSet set
    cdef Uses uses
    cdef list records
    cdef tuple feeds
    cdef bint fed, shut
    cdef object push, command
    cdef Py_ssize_t push_size
    cdef uint64_t layout
    cdef uint32_t push_stages
    cdef Handle compute
    cdef uint64_t checked, kept_by, used_by
    cdef object __weakref__

    cdef dict fed_blocks(self)
    cdef ensure(self, Context context)
