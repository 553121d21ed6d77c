from libc.stdint cimport uint32_t

from pumice.formats cimport FormatInfo
from pumice.resources.resource cimport Resource
from pumice.vulkan.box cimport Box
from pumice.vulkan.context cimport Handle


cdef class TexelView(Resource):
    cdef Resource buffer
    cdef FormatInfo format_info
    cdef Handle owned
    cdef uint32_t usage
    cdef readonly str name

    cdef str label(self)
    cdef Box box(self)
    cdef int check_open(self) except -1
