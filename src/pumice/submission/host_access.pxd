from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box

cdef write(Submitter submitter, Box box, array, bint new)
cdef read(Submitter submitter, Box box, out)
cdef read_async(Submitter submitter, Box box, out, finish)
cdef begin_mapping(Submitter submitter, Box box)
cdef initialise(Submitter submitter, Backing resource)
