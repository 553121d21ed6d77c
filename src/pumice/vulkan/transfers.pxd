from libc.stdint cimport uint32_t, uint64_t

from pumice.vulkan cimport vk
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream

cpdef copy_staged(CommandStream stream, Box box, uint64_t buffer, uint64_t offset, bint upload)
cdef copy_buffer(CommandStream stream, Backing src, uint64_t src_offset, Backing dst, uint64_t dst_offset, uint64_t size)
cdef copy_to_mips(CommandStream stream, Backing source, uint64_t *offsets, Box mips, str command)
cpdef copy_texels(CommandStream stream, Box texels, Box linear, bint to_image, str command, uint32_t row_texels=*, uint32_t rows=*)
cdef copy_image(CommandStream stream, Box src, Box dst)
cdef resolve(CommandStream stream, Box src, Box dst)
cdef blit(CommandStream stream, Box src, Box dst, bint linear, int flip, str command)
cdef clear(CommandStream stream, Box box, vk.ClearValue value, str command)
cpdef fill(CommandStream stream, Box box, uint32_t word, str command)
cdef void *update(CommandStream stream, Box box) except NULL
