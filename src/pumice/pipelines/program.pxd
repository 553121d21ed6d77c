cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.pipelines.pointers cimport PointerUses
from pumice.resources.buffer cimport Buffer
from pumice.resources.sampler cimport Samplers
from pumice.shaders.packing cimport Packer
from pumice.submission.submitter cimport Submitter
from pumice.sync.overlaps cimport Overlaps
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Context, Handle
from pumice.vulkan.descriptors cimport PipelineLayout, SetLayout
from pumice.vulkan.structs cimport AttachmentFormats


@cython.final
cdef class Variant:
    cdef readonly Handle pipeline
    cdef PipelineLayout layout
    cdef uint32_t bind_point
    cdef public object table
    cdef bint writes_depth
    cdef public tuple most_groups
    cdef uint64_t kept_by
    cdef uint32_t strides[32]
    cdef uint32_t extents[32]
    cdef uint32_t alignments[32]

    cdef int bind(self, CommandStream stream) except -1


@cython.final
cdef class VariantKey:
    cdef AttachmentFormats formats
    cdef tuple rows
    cdef Py_ssize_t per_vertex
    cdef Variant variant

    cdef bint takes(self, list[Buffer] buffers, Py_ssize_t count, Py_ssize_t per_vertex) noexcept


@cython.final
cdef class Feed:
    cdef readonly str name
    cdef readonly Packer packer
    cdef tuple overrides
    cdef frozenset ignored

    cdef Feed chosen(self, dict uniforms)
    cdef int pack_into(self, value, char *at, list[object] found) except -1


@cython.final
cdef class Program:
    cdef readonly object linked
    cdef readonly str label, command, kind
    cdef Submitter submitter
    cdef Context context
    cdef Samplers samplers
    cdef PipelineLayout layout
    cdef SetLayout set_layout
    cdef tuple slots, feeds
    cdef frozenset names, synonyms, ignored
    cdef Packer push
    cdef PointerUses pointers
    cdef uint32_t push_size
    cdef bint closed, is_compute, ignores_push
    cdef Overlaps writes
    cdef Variant compute
    cdef uint32_t local_size[3]
    cdef object compile_variant
    cdef list variants

    cdef int check_open(self) except -1
    cdef VariantKey variant(self, AttachmentFormats *formats, list[Buffer] buffers, Py_ssize_t count, Py_ssize_t per_vertex)
    cdef _compile(self, VariantKey key)
    cdef int check_push(self, value) except -1
    cdef int pack_push(self, value, char *at, list[object] found) except -1
