cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.formats cimport FormatInfo
from pumice.sync.records cimport Rectangle, Run
from pumice.vulkan.backing cimport Backing


@cython.final
cdef class Box:
    cdef readonly Backing backing
    cdef readonly FormatInfo format
    cdef readonly Rectangle part
    cdef readonly uint64_t offset[3]
    cdef readonly uint64_t size[3]
    cdef bint whole, flat

    cdef Box copy(self)
    cpdef Box at_mip(self, uint32_t mip)
    cpdef Box of_aspect(self, uint32_t aspect)
    cdef uint32_t dimensions(self) noexcept
    cdef uint64_t columns(self) noexcept
    cdef uint64_t rows(self) noexcept
    cdef uint64_t slices(self) noexcept
    cpdef uint64_t nbytes(self) noexcept
    cdef uint32_t count_runs(self) noexcept
    cdef Run run(self, uint32_t index) noexcept
    cdef bint shares_subresource(self, Box other) noexcept
    cdef bint overlaps(self, Box other) noexcept
    cpdef list split(self, array, uint64_t limit, bint discard)

cpdef Box buffer_box(Backing buffer, uint64_t offset, uint64_t size)
cdef Box image_box(Backing image, FormatInfo format, Rectangle part)
