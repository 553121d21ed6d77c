cimport cython

from pumice.commands.transfer.builtins cimport Builtins
from pumice.resources.image cimport Image
from pumice.resources.image_creation cimport ImageOptions


@cython.final
cdef class Load:
    cdef readonly Image image
    cdef readonly list parts, mips

    cpdef Image now(self)

cpdef Load from_array(Builtins builtins, data, format, ImageOptions options)
