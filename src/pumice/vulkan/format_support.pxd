cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.formats cimport FormatInfo
from pumice.vulkan cimport vk
from pumice.vulkan.context cimport Context
from pumice.vulkan.structs cimport FormatFeatures


@cython.final
cdef class ImageSupport:
    cdef tuple formats
    cdef uint32_t usage, flags
    cdef vk.ImageFormatProperties limits


@cython.final
cdef class FormatSupport:
    cdef Context context
    cdef FormatFeatures table[512]
    cdef dict images

    cdef FormatFeatures *of(self, FormatInfo format) except NULL
    cdef bint has(self, FormatInfo format, uint64_t features) except -1
    cpdef uint32_t usage_of(self, FormatInfo format) except? 0
    cdef bint averages_by_blit(self, FormatInfo format) except -1
    cdef bint clears(self, FormatInfo format) except -1
    cdef ImageSupport image(self, FormatInfo format, tuple[FormatInfo, ...] view_formats, int dimensions, bint cube, int samples, usage)
    cdef ImageSupport _query(self, list[FormatInfo] formats, int dimensions, uint32_t usage, uint32_t flags)
