cimport cython

from pumice.commands.transfer.builtins cimport Builtins
from pumice.resources.image cimport Image, View
from pumice.resources.image_creation cimport ImageOptions


@cython.final
cdef class Load:
    cdef readonly Image image
    cdef readonly list parts
    cdef Builtins builtins
    cdef View last_given

    cpdef list record_mips(self)
    cpdef Image now(self)

cpdef Load from_array(Builtins builtins, data, format, ImageOptions options)
