from pumice.formats cimport FormatInfo
from pumice.resources.resource cimport Resource

cdef bytes find_channels(Resource texels, FormatInfo format, str swizzle, channels)
cpdef pick(FormatInfo format, bytes places, result, stored)
