# The axes longer than one of a strided array. A block is under 4 GiB, so with its rows it has at most 33.
ctypedef struct Axes:
    int count
    void *found  # a list for the pointers that are packed, or NULL
    Py_ssize_t lengths[64]
    Py_ssize_t strides[64]

# A numpy array whose axes longer than one match some `Axes`.
ctypedef struct Source:
    Py_ssize_t strides[64]
    char kind
    int size

cdef extern from "Python.h":
    int pack_half "PyFloat_Pack2"(double number, char *at, int little_endian) except -1
    double unpack_half "PyFloat_Unpack2"(const char *at, int little_endian)
