# What the team of native threads is given.
ctypedef void (*Task)(void *context, long part) noexcept nogil

ctypedef struct Copy:
    char *target
    const char *source
    size_t size
    bint cached

cdef extern from "pumice/vulkan/stream_copy.h" nogil:
    void stream_copy "pumice_stream_copy"(char *target, const char *source, size_t size)
