from pumice.vulkan.context cimport Context
from pumice.vulkan.jobs cimport Copy

cdef int copy(Context context, Copy *job) except -1
cdef duplicate(Context context, array)
