from libc.stdint cimport uint64_t

# An array is any struct of `at`, `count` and `capacity`. It starts zeroed, and its owner frees `at`.
cdef extern from "pumice/sync/support.h" nogil:
    Py_ssize_t extend "PUMICE_EXTEND"(...) except -1  # (array, more): gives the index of the first new item
    Py_ssize_t resize "PUMICE_RESIZE"(...) except -1  # (array, size): the items are left unset
    void free_all "PUMICE_FREE_ALL"(...)
    void prefetch "pumice_prefetch"(void *at)
    int lowest_bit "pumice_lowest_bit"(uint64_t x)
    int highest_bit "pumice_highest_bit"(uint64_t x)

ctypedef struct Bytes:
    char *at
    Py_ssize_t count, capacity

ctypedef struct Words:
    uint64_t *at
    Py_ssize_t count, capacity
