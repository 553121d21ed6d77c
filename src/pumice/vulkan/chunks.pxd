from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint32_t, uint64_t

# A piece of a block. Links are indices, and 0 is none.
ctypedef struct Chunk:
    uint64_t offset, size
    size_t block
    PyObject *span  # its owner, not counted as a reference
    int32_t before, after  # neighbours in the block
    int32_t previous, next  # in the free list of its size
    bint free

ctypedef struct Chunks:
    Chunk *at
    Py_ssize_t count, capacity

# What the driver asks for a VkBuffer or a VkImage. With neither, it is for a range of the block's own VkBuffer.
ctypedef struct Needs:
    uint64_t size, alignment
    uint64_t buffer, image
    uint32_t types
    bint requires_own, prefers_own, export
