from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box


cdef class Resource:
    cdef Submitter submitter
    cdef Backing backing
    cdef bint closed
    cdef object __weakref__

    cdef str label(self)
    cdef Box box(self)
    cdef int check_open(self) except -1

cpdef Resource check_resource(Submitter submitter, str parameter, value, type kind, str wanted)
cpdef Backing backing_of(Resource resource)
cpdef Box box_of(Resource resource)
cpdef str label_of(Resource resource)
