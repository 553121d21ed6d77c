cimport cython
from libc.stdint cimport uint64_t

from pumice.sync.records cimport Member, Members
from pumice.sync.resource_state cimport ResourceState


@cython.final
cdef class Pin:
    cdef ResourceState resource
    cdef object part, needs

cdef Pin pin(ResourceState resource)


cdef class TableState(ResourceState):
    cdef Members members
    cdef str title
    cdef list keep, dropped

    cdef dispose(self)
    cdef lose(self, Member *member)
    cdef int check_members(self) except -1
    cdef dissolve(self)


@cython.final
cdef class Hold:
    cdef uint64_t since, streams
    cdef list leases
    cdef object __weakref__


cdef class Addresses(TableState):
    cdef uint64_t clock
    cdef dict holds
    cdef object newest

    cdef add(self, ResourceState buffer)
    cdef Hold hold(self, Hold earlier)
    cdef lose(self, Member *member)
    cdef Pin remove(self, ResourceState buffer)
