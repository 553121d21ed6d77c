from libc.stdint cimport uint32_t, uint64_t

from pumice.resources.resource cimport Resource
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box


cdef class Buffer(Resource):
    cdef readonly object dtype
    cdef readonly uint64_t offset, size
    cdef object row
    cdef tuple given_shape
    cdef uint64_t item_size, row_size
    cdef bint is_range, within_row
    cdef uint64_t as_vertices, as_indices

    cdef str label(self)
    cdef Box box(self)
    cdef Buffer part(self, uint64_t offset, uint64_t size)
    cdef set_type(self, dtype, tuple shape)
    cdef check_data(self, data)
    cdef array_for_read(self, out, dtype)

cdef Buffer wrap_buffer(Submitter submitter, Backing backing)
cpdef Buffer new_buffer(Submitter submitter, source, dtype, memory, usage, shared, cuda, name)
