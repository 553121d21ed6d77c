from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder

cpdef dispatch(Recorder recorder, bindings, groups, threads, push)
cdef int count_groups(str parameter, given, uint32_t *local_size, uint32_t *counts) except -1
