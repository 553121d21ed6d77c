cimport cython

from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.program cimport Program
from pumice.vulkan.context cimport Context


@cython.final
cdef class Pipeline:
    cdef Program program
    cdef Bindings unbound
    cdef object __weakref__

cdef Bindings check_bindings(Context context, value)
