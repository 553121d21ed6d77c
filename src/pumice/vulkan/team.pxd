from pumice.vulkan.jobs cimport Task

cdef long hire(long parts) noexcept
cdef void run(Task task, void *context, long parts) noexcept nogil
cdef int share(Task task, void *context, long parts, long parts_per_thread) except -1

cdef bint _take() noexcept nogil
cdef void _work(void *place) noexcept nogil
