from libc.stdint cimport int32_t, uint32_t

from pumice.formats cimport FormatInfo
from pumice.resources.resource cimport Resource
from pumice.resources.texels cimport Texels
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.context cimport Handle


cdef class View(Texels):
    cdef readonly str name
    cdef bint kind_given, swizzle_given

    cdef str label(self)
    cdef int check_usage(self, uint32_t usage) except -1
    cdef int check_kind(self, int32_t kind) except -1
    cdef Handle image_view(self, uint32_t usage, int32_t kind, uint32_t mips)
    cdef View derive(self)
    cdef View at_mip(self, uint32_t mip)
    cdef void measure(self) noexcept
    cdef int _select(self, str noun, index, uint32_t *first, uint32_t *count) except -1
    cdef _pick_slice(self, z)
    cdef int32_t _kind_for(self, uint32_t layers, bint sliced) noexcept


cdef class Image(View):
    cdef str label(self)


cdef class Region(Texels):
    cdef str view_name

    cdef str label(self)

cpdef Image wrap_image(Submitter submitter, Backing backing, int32_t kind, str swizzle)
cdef uint32_t dimensions_of(int32_t kind) noexcept
cdef int32_t plain_kind(uint32_t dimensions, bint array) noexcept
cdef bint is_cube(int32_t kind) noexcept
