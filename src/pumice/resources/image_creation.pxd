cimport cython
from libc.stdint cimport int32_t, uint32_t

from pumice.formats cimport FormatInfo
from pumice.resources.image cimport Image
from pumice.resources.texels cimport Texels
from pumice.submission.submitter cimport Submitter


@cython.final
cdef class ImageOptions:
    cdef readonly int32_t kind
    cdef readonly object mips
    cdef uint32_t layers, samples
    cdef bint cube, shared
    cdef tuple view_formats
    cdef object usage
    cdef public str name

cpdef Image new_image(Submitter submitter, size, format, ImageOptions options, str swizzle=*)
cdef Image scratch_image(Submitter submitter, Texels like, size, FormatInfo format, bint render)
cdef Image image_for_array(Submitter submitter, array, format, ImageOptions options)
cdef Image image_for_texture(Submitter submitter, texture, uint32_t mips, ImageOptions options)
cdef uint32_t count_mips(mips, uint32_t longest_side) except 0
