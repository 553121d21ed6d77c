cimport cython

from pumice.submission.retirement cimport Ticket
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.memory cimport Span


@cython.final
cdef class Piece:
    cdef Ticket ticket
    cdef Span span

    cdef load(self, out)

cdef write(Submitter submitter, Box box, array, bint new)
cdef Piece begin_read(Submitter submitter, Box box)
cdef end_read(Submitter submitter, Box box, Piece begun, out)
cdef read_async(Submitter submitter, Box box, stored, convert)
cdef read_in_list(Submitter submitter, CommandStream stream, Box box, stored, convert)
cdef read_submitted(Submitter submitter, future, Ticket ticket)
cdef begin_mapping(Submitter submitter, Box box)
cdef initialise(Submitter submitter, Backing resource)
