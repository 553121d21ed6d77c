cdef int copy(void *target, const void *source, size_t size, bint cached) except -1
