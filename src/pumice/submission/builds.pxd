cimport cython

from pumice.submission.submitter cimport Submitter
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream


@cython.final
cdef class Builds:
    cdef Allocator allocator
    cdef set built
    cdef list recorded
    cdef dict scratch
    cdef object compacting

    cdef bint _is_stale(self, Backing backing) except -1
    cdef CommandStream _build(self, CommandStream place, Backing target, bint refit, command)

cdef Builds builds_of(Submitter submitter)
cdef build_now(Submitter submitter, Backing target, Backing packed, list[CommandStream] before, list[Box] sources)
