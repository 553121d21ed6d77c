from libc.stdint cimport int32_t, uint32_t

from pumice.formats cimport FormatInfo
from pumice.resources.resource cimport Resource
from pumice.sync.records cimport Rectangle
from pumice.vulkan.box cimport Box


cdef class Texels(Resource):
    cdef FormatInfo format_info
    cdef Rectangle part
    cdef uint32_t origin[3]
    cdef uint32_t extent[3]
    cdef int32_t view_type
    cdef bint whole, flat
    cdef readonly str swizzle
    cdef str file_swizzle

    cdef uint32_t dimensions(self) noexcept
    cdef Box box(self)
    cdef void copy_from(self, Texels other) noexcept
    cdef bint has_size_of(self, Texels other) noexcept
    cdef str describe(self)
