# What the team of native threads is given.
ctypedef struct Pick:  # channels out of texels
    char *source
    char *target
    char *places
    size_t count, channels, item, step
    unsigned long long constants[2]

ctypedef struct Pack:  # transforms and tails into instances
    char *source
    char *tails
    char *target
    Py_ssize_t count, rows, step
    Py_ssize_t wrong  # the index of a bad transform, or -1
    bint doubles

ctypedef struct Convert:  # doubles into floats, or bools into bytes
    char *source
    char *target
    size_t count
    bint doubles
    bint overflows  # some double was finite, and its float is not
