cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.resources.buffer cimport Buffer
from pumice.resources.image cimport View
from pumice.resources.texels cimport Texels
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing


@cython.final
cdef class Builtins:
    cdef readonly Submitter submitter
    cdef object factory
    cdef set uniform_names
    cdef dict pipelines
    cdef Buffer greatest_count

    cpdef compute(self, str name, tuple constants=*)
    cdef Backing scratch(self, uint64_t size, str kind)
    cpdef Buffer buffer(self, uint64_t size, str kind=*)
    cdef Buffer no_limit(self)
    cdef View image_like(self, Texels texels, uint32_t aspects, format=*, size=*, bint render=*)
