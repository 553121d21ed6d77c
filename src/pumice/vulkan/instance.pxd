cimport cython
from libc.stdint cimport uint64_t, uintptr_t

from pumice.vulkan cimport vk
from pumice.vulkan.inbox cimport Inbox

@cython.final
cdef class Instance:
    cdef vk.Api api
    cdef Inbox inbox
    cdef uint64_t messenger
    cdef readonly uintptr_t handle
    cdef readonly object extensions, physical_devices, report
    cdef bint rays
    cdef public bint abandoned

    cpdef raise_messages(self)
    cdef _create(self, bint validate)
    cdef _take_messages(self)
    cdef vk.DebugUtilsMessengerCreateInfoEXT _messenger_info(self) noexcept

@cython.final
cdef class Names:
    cdef list texts
    cdef char *pointers[256]
    cdef int count
