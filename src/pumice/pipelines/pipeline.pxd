cimport cython

from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.program cimport Program
from pumice.vulkan.context cimport Context


@cython.final
cdef class Pipeline:
    cdef Program program
    cdef Bindings unbound
    cdef object reloader, __weakref__

    cdef Program newest(self)


@cython.final
cdef class Follower:
    cdef object reloader
    cdef list given
    cdef Program program
    cdef Bindings bindings

    cdef Bindings bind(self)

cdef Bindings check_bindings(Context context, value)
