cimport cython
from libc.stdint cimport uint64_t

from pumice.sync.records cimport Use
from pumice.sync.steps cimport StepList
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream


@cython.final
cdef class OpenLists:
    cdef list[list[CommandStream]] lists
    cdef dict earlier

    cdef add(self, list[CommandStream] streams)
    cdef remove(self, list[CommandStream] streams)
    cpdef check_box(self, str action, Box box, uint64_t access)
    cdef check_streams(self, list[CommandStream] streams)
    cdef conflict(self, Use *use, bint through_tables)
    cdef StepList _earlier(self, list[CommandStream] streams)
    cdef _check_use(self, str action, Use *use)
