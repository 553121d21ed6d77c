from cpython.pythread cimport PyThread_type_lock

from pumice.sync.support cimport Bytes

cdef extern from "Python.h" nogil:
    void *PyGILState_GetThisThreadState()
    unsigned long PyThread_get_thread_ident()

ctypedef struct Inbox:  # the validation layer's messages: "severity thread id\ntext", each ending in a zero byte
    PyThread_type_lock lock
    Bytes text
