cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from pumice.submission.submitter cimport Submitter
from pumice.commands.turn cimport Turn
from pumice.pipelines.bindings cimport Bindings, Feed
from pumice.vulkan.context cimport Context
from pumice.vulkan.command_stream cimport CommandStream

@cython.final
cdef class Uniform:
    cdef object value, signature
    cdef uint32_t offset
    cdef uint64_t stream

@cython.final
cdef class Recorder:
    cdef readonly object home, shop, role, queue, receipt
    cdef readonly Context context
    cdef readonly CommandStream stream
    cdef readonly Turn turn
    cdef readonly list streams
    cdef public object refusal
    cdef public int timers
    cdef Submitter submitter
    cdef dict uniforms
    cdef list watchers, marks

    cpdef ready(self)
    cdef set_uniforms(self, dict blocks)
    cdef set_uniform(self, name, value)
    cdef Bindings checked(self, bindings)
    cdef hold(self, Bindings bindings)
    cdef bind(self, Bindings bindings, uint16_t point)
    cdef uint32_t _feed(self, Bindings bindings, Feed feed) except 1
    cdef push(self, Bindings bindings, value)
    cpdef dispatch(self, bindings, groups, threads, push)
    cdef _indirect(self, Bindings bindings, buffer, Py_ssize_t first_use)

cdef uint32_t as_count(parameter, value) except? 0xFFFFFFFF
