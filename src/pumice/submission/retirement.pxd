cimport cython
from libc.stdint cimport uint64_t

from pumice.submission.staging cimport UniformRing
from pumice.sync.planner cimport Planner
from pumice.sync.table_state cimport Addresses, TableState
from pumice.vulkan.allocator cimport Allocator
from pumice.vulkan.context cimport Context
from pumice.vulkan.queue cimport Queue


@cython.final
cdef class Submission:
    cdef uint64_t value
    cdef list buffers, keep
    cdef Py_ssize_t sets


@cython.final
cdef class Retirement:
    cdef Context context
    cdef Allocator allocator
    cdef UniformRing ring
    cdef object lock
    cdef Planner planner
    cdef Addresses addresses
    cdef list queues, in_flight, dropped
    cdef Py_ssize_t sets

    cdef add(self, Queue queue, Submission submission)
    cpdef retire(self)
    cdef prepare_to_plan(self)
    cdef _poll(self)
    cdef release_finished(self)
    cdef _release(self, Queue queue, Submission submission)
    cdef _let_go(self)
    cdef outlast(self, TableState table, held)
    cdef throttle(self, Queue queue)
    cdef bint wait_for_oldest(self) except -1
    cdef clear(self)


@cython.final
cdef class Ticket:
    cdef Retirement retirement
    cdef uint64_t values[3]

    cdef bint is_done(self) except -1
    cpdef wait(self, timeout=*)
    cdef wait_to_read(self)

cdef Ticket new_ticket(Retirement retirement)
