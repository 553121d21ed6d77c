cimport cython

@cython.final
cdef class Turn:
    cdef int users

    cdef int share(self) except -1
    cdef int refuse(self) except -1

cdef inline int take(Turn turn) except -1:
    if turn.users:
        turn.refuse()
    turn.users = -1
    return 0
