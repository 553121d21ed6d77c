cimport cython
from libc.stdint cimport uint32_t, uint64_t


@cython.final
cdef class FormatInfo:
    cdef readonly object format, dtype
    cdef readonly str compatibility, compression, numeric, sample_kind
    cdef readonly tuple block, components
    cdef readonly int value, index
    cdef readonly uint32_t block_bytes, block_width, block_height, packed, channels, aspects
    cdef readonly bint has_depth, has_stencil, has_alpha, is_color, is_integer
    cdef uint32_t bits[4]
    cdef uint64_t opaque
    cdef FormatInfo depth_plane

    cpdef FormatInfo plane(self, uint32_t aspect)

cpdef FormatInfo info(format)
cpdef FormatInfo for_array(dtype, channels, numeric=*)
