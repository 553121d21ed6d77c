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
