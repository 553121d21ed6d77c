from libc.stdint cimport uint64_t

from pumice.vulkan.command_stream cimport CommandStream

cdef list[list[CommandStream]] cut_into_batches(list[CommandStream] streams, uint64_t most_staged)
