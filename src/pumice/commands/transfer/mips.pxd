from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder
from pumice.resources.image cimport View
from pumice.vulkan.box cimport Box
from pumice.vulkan.command_stream cimport CommandStream

cdef generate_mips(Recorder recorder, image, alpha)
cdef blit_mips(CommandStream stream, Box box, uint32_t count)
cdef uint32_t count_exact_blits(View view) except? 0
