ctypedef fused Real:
    float
    double

ctypedef fused Code:
    unsigned char
    unsigned short

cdef struct Axis:
    Py_ssize_t old, new, taps
    double scale  # old texels in a new one, and at least 1
    double radius  # of the filter, in old texels

cdef struct Job:
    void *source
    void *decoding
    void *values
    void *codes
    void *encoding
    Py_ssize_t *places  # of each new column's first tap, then of each row of the ring
    Py_ssize_t longest, pitch  # of scratch rows: in the wider picture, and in the ring
    Axis across, down
    Py_ssize_t channels, itemsize
    int alpha
    bint cubic, down_first
