cimport cython

from pumice.sync.planner cimport Planner
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.batch cimport BatchEncoder
from pumice.vulkan.command_stream cimport CommandStream
from pumice.vulkan.memory cimport Span


@cython.final
cdef class Replay:
    cdef dict encodings
    cdef list tables
    cdef Span uniforms, staged
    cdef Py_ssize_t sets
    cdef bint refused
    cdef CommandStream aliased

    cdef bint make_room(self) except -1
    cdef refuse(self)
    cdef CommandStream encode(self, list[CommandStream] run, list[object] descriptors, Planner planner, BatchEncoder encoder)


@cython.final
cdef class Replays:
    cdef Allocator allocator
    cdef list queues
    cdef dict kept
    cdef public Py_ssize_t least_weight
    cdef Py_ssize_t sets

    cdef list[CommandStream] substitute(self, list[CommandStream] batch, encoder)
    cdef list[CommandStream] _substitute_run(self, list[CommandStream] run, encoder)
    cdef bint is_worthwhile(self, list[CommandStream] streams) noexcept
    cdef Replay _find(self, list[CommandStream] run)
    cdef bint _can_replay(self, list[CommandStream] run) except -1


cdef bint are_sound(list[CommandStream] streams) except -1
