from pumice.submission.submitter cimport Submitter
from pumice.vulkan.backing cimport Backing

cdef check_transforms(Submitter submitter, given)
cdef Py_ssize_t count_of(transforms) except -1
cdef check_count(transforms, Py_ssize_t count)
cdef Backing pack(Submitter submitter, transforms, bytes tails)
