from pumice.submission.retirement cimport Ticket
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream

cdef write(Submitter submitter, Box box, array, bint new)
cdef read(Submitter submitter, Box box, out)
cdef read_async(Submitter submitter, Box box, stored, convert)
cdef read_in_list(Submitter submitter, CommandStream stream, Box box, stored, convert)
cdef read_submitted(Submitter submitter, future, Ticket ticket)
cdef begin_mapping(Submitter submitter, Box box)
cdef initialise(Submitter submitter, Backing resource)
