# What the team of native threads is given.
ctypedef void (*Task)(void *context, long part) noexcept nogil

ctypedef struct Copy:
    char *target
    const char *source
    size_t size  # of the source
    unsigned long long alpha  # the bits to add after each three channels, or 0
    size_t channel_size
    bint cached  # keeps the target in the cache, which suits staging but slows the fill of an array

cdef extern from "pumice/vulkan/stream_copy.h" nogil:
    void stream_copy "pumice_stream_copy"(char *target, const char *source, size_t size)
