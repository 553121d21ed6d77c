ctypedef struct Job:  # what the threads that pack share
    char *source
    char *tails
    char *target
    Py_ssize_t count, rows, step
    Py_ssize_t wrong  # the index of a bad transform, or -1
    bint doubles
