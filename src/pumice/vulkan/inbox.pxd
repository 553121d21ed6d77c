from cpython.pythread cimport PyThread_type_lock

from pumice.sync.support cimport Bytes

ctypedef struct Inbox:  # the validation layer's messages, each ending in a zero byte
    PyThread_type_lock lock
    Bytes text
