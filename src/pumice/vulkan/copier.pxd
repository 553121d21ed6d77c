cdef int copy(void *target, const void *source, size_t size) except -1
