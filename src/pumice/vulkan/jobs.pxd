# What the team of native threads is given.
ctypedef void (*Task)(void *context, long part) noexcept nogil

ctypedef struct Copy:
    char *target
    const char *source
    size_t size
