cimport cython
from libc.stdint cimport uint32_t, uint64_t

from pumice.commands.transfer.builtins cimport Builtins
from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.program cimport Feed, Program
from pumice.resources.buffer cimport Buffer
from pumice.submission.submitter cimport Submitter
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.context cimport Context
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class Uniform:
    cdef object name, value, spare
    cdef str signature
    cdef list found
    cdef uint32_t offset
    cdef uint64_t stream


@cython.final
cdef class Recorder:
    cdef readonly Builtins builtins
    cdef readonly Submitter submitter
    cdef readonly Context context
    cdef readonly Queue queue
    cdef readonly str role
    cdef readonly CommandStream stream
    cdef readonly list streams
    cdef list receipt, found
    cdef str refusal
    cdef dict uniforms, large_scratch
    cdef Uniform latest
    cdef int rank, users, timers, unentered
    cdef Py_ssize_t streams_before, steps_before
    cdef bint unfinished

    cdef int check_ready(self) except -1
    cdef int check_queue(self, str role, str command) except -1
    cdef int check_complete(self) except -1
    cdef dict shared_scratch(self)
    cdef int check_idle(self) except -1
    cdef int begin(self) except -1
    cdef int end(self) except -1
    cdef undo(self, Py_ssize_t streams, Py_ssize_t steps)
    cdef close(self, str refusal)
    cpdef next_stream(self)
    cdef int set_uniforms(self, dict blocks) except -1
    cdef Uniform uniform(self, name)
    cdef dict swap_uniforms(self, dict uniforms)
    cdef Uniform _find(self, name)
    cdef int bind(self, Bindings bindings) except -1
    cdef uint32_t _feed(self, Program program, Feed feed) except 1
    cdef list[object] pointer_list(self, Program program)
    cdef int push(self, Program program, value) except -1
    cdef Buffer check_indirect(self, value, uint64_t size)
