from cpython.pythread cimport PyThread_type_lock

ctypedef struct Worker:
    PyThread_type_lock start, done
    char *target
    const char *source
    size_t size
