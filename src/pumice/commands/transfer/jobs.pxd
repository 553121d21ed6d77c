from libc.stdint cimport uint32_t, uint64_t

# The push constants of shaders/mips.comp, which explains them.
ctypedef struct Job:
    uint32_t first_pass, last_pass
    uint64_t stored, wide
    uint32_t top[3]
    uint32_t mips, layers
    float opaque, cutoff, failing, passing
