from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder
from pumice.resources.resource cimport Resource
from pumice.resources.texels cimport Texels
from pumice.vulkan.box cimport Box

cdef list check_pairs(Recorder recorder, src, dst, bint is_copy)
cdef merge_pairs(Recorder recorder, list[Resource] parts)
cdef Box first_mip(Texels texels, uint32_t aspects)
