from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan.structs cimport Bounds

cdef enum:
    LARGE_SCRATCH = 1 << 21  # bytes, from which the commands of a list share their scratch memory

# The passes and the push constants of shaders/mips.comp, which explains them.
cdef enum:
    CLEAR, MEASURE, COUNT_ALPHAS, CUT_ALPHAS, COUNT_RANKS, CUT_RANKS, REMAP, PACK

ctypedef struct Job:
    uint32_t first_pass, last_pass
    uint64_t stored, wide
    uint32_t top[3]
    uint32_t mips, layers
    float opaque, cutoff, failing, passing

# A source or a destination, on the line that regions.py sweeps.
ctypedef struct Swept:
    Bounds bounds
    uint64_t end
    Py_ssize_t index  # among the command's parts
    Py_ssize_t next_row  # the rank of the first part that begins later
