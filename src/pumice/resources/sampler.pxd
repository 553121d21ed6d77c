cimport cython

from pumice.submission.submitter cimport Submitter
from pumice.vulkan.context cimport Context, Handle


@cython.final
cdef class Sampler:
    cdef Handle owned
    cdef object state
    cdef readonly str name
    cdef bint linear, compares, has_border
    cdef Sampler for_integers
    cdef object __weakref__


@cython.final
cdef class Samplers:
    cdef Submitter submitter
    cdef dict recent
    cdef list defaults
    cdef object live, lock

    cdef Sampler get(self, tuple arguments, name)
    cdef Sampler default(self, bint linear, bint compares)
    cdef Sampler with_integer_border(self, Sampler sampler)
    cdef Sampler check(self, str parameter, value)
    cdef Sampler _intern(self, state, str name)
