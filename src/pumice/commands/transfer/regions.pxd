from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder
from pumice.resources.resource cimport Resource
from pumice.resources.texels cimport Texels
from pumice.vulkan.box cimport Box

cdef list check_pairs(Recorder recorder, src, dst, bint is_copy)
cdef int check_pair(Recorder recorder, src, dst, bint is_copy) except -1
cdef bint has_mips_in_common(src, dst) noexcept
cdef int check_apart(Resource a, Resource b) except -1
cdef merge_pairs(Recorder recorder, list[Resource] parts)
cdef Box first_mip(Texels texels, uint32_t aspects)
