cdef extern from "pumice/vulkan/atomics.h" nogil:
    long load "pumice_load"(long *at)
    long swap "pumice_swap"(long *at, long value)
    long add "pumice_add"(long *at, long value)
    bint replace "pumice_replace"(long *at, long old, long value)
    void pause "pumice_pause"()
    void yield_core "pumice_yield"()
