cimport cython
from libc.stdint cimport int32_t

from pumice.resources.sampler cimport Samplers
from pumice.submission.submitter cimport Submitter
from pumice.sync.table_state cimport Pin, TableState
from pumice.vulkan.structs cimport DescriptorInfo
from pumice.vulkan.table_set cimport TableSet


cdef class Form:
    cdef int32_t layout
    cdef TableSet descriptors
    cdef TableState state
    cdef list pins
    cdef DescriptorInfo info
    cdef Pin pin

    cdef describe(self, item)
    cdef put(self, Py_ssize_t index, Submitter submitter)


@cython.final
cdef class Table:
    cdef readonly str name
    cdef Submitter submitter
    cdef Samplers samplers
    cdef str title
    cdef list items, free
    cdef dict forms, states
    cdef Py_ssize_t count, slots
    cdef bint grows
    cdef object __weakref__

    cdef int check_open(self) except -1
    cdef Form add_form(self, key, Form form)
    cdef TableState buffers(self)
    cdef Py_ssize_t _index(self, index) except -1
    cdef _member(self, item)
    cdef int _check_change(self) except -1
    cdef Py_ssize_t fill_next(self, item) except -1
    cdef _make_room(self, Py_ssize_t index)
    cdef _put(self, Py_ssize_t index, item)

cpdef Table new_table(Samplers samplers, items, capacity, name)
cdef Table check_table(Submitter submitter, str parameter, Table table)
