cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t

from pumice.formats cimport FormatInfo
from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.draft cimport Draft
from pumice.pipelines.program cimport Program
from pumice.resources.image cimport View
from pumice.resources.resource cimport Resource
from pumice.resources.sampler cimport Sampler, Samplers
from pumice.resources.table cimport Form
from pumice.vulkan.structs cimport Descriptor
from pumice.vulkan.table_set cimport TableLayout


cdef class SlotForm(Form):
    cdef Slot slot
    cdef Draft draft

    cdef describe(self, item)


@cython.final
cdef class Slot:
    cdef str name, table_role, sample_kind
    cdef object block, blocks, kind
    cdef tuple roles, formats
    cdef set fitting
    cdef FormatInfo suited
    cdef TableLayout table_layout
    cdef object form_key
    cdef int32_t descriptor_type, view_type, feed
    cdef uint32_t first, usage
    cdef uint64_t access, features, least, most, alignment
    cdef bint is_array, multisampled, compares, filtered, writes

    cdef int fill(self, Draft draft, value) except -1
    cdef int describe(self, Draft draft, str role, value, Descriptor *descriptor) except -1
    cdef int _table(self, Draft draft, value) except -1
    cdef int _buffer(self, Draft draft, str role, value, Descriptor *descriptor) except -1
    cdef int _texel_buffer(self, Draft draft, str role, value, Descriptor *descriptor) except -1
    cdef int _storage_image(self, Draft draft, str role, value, Descriptor *descriptor) except -1
    cdef int _sampled_image(self, Draft draft, str role, value, Descriptor *descriptor) except -1
    cdef int _image(self, Draft draft, str role, View view, int32_t layout, Descriptor *descriptor) except -1
    cdef int _sampler(self, Draft draft, str role, Sampler sampler, Descriptor *descriptor) except -1
    cdef int _check_texels(self, str role, Resource view, FormatInfo format, uint64_t features) except -1

cdef Bindings bind(Program program, dict given)
