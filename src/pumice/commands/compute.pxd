from libc.stdint cimport uint32_t

from pumice.commands.recorder cimport Recorder
from pumice.pipelines.bindings cimport Bindings

cpdef dispatch(Recorder recorder, bindings, groups, threads, push, uses=*)
cdef int count_groups(str parameter, given, uint32_t *local_size, uint32_t *counts) except -1
cdef int end_command(Recorder recorder, Bindings bindings, uses, Py_ssize_t first, str command) except -1
