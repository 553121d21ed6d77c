cimport cython

from pumice.submission.retirement cimport Ticket


@cython.final
cdef class Download:
    cdef readonly Ticket ticket
    cdef readonly object result, error
    cdef readonly bint finished, large
    cdef list parts
    cdef object stored, convert, lock, registry

    cpdef bint is_sent(self) noexcept
    cdef bint has_arrived(self) noexcept
    cpdef finish(self, timeout=*)
    cpdef bint cancel(self) except -1
    cdef _forget(self)


@cython.final
cdef class Downloads:
    cdef object unfinished
    cdef object __weakref__

    cdef add(self, Download download, Ticket ticket)
    cpdef finish(self, bint wait)


cdef Download new_download(list parts, stored, convert)
