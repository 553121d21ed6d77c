cimport cython
from libc.stdint cimport int32_t, uint64_t

from pumice.pipelines.bindings cimport Bindings
from pumice.pipelines.program cimport Program
from pumice.resources.sampler cimport Samplers
from pumice.sync.records cimport Ledger, Run
from pumice.vulkan.backing cimport Backing
from pumice.vulkan.box cimport Box


@cython.final
cdef class Draft:
    cdef Bindings bindings
    cdef Program program
    cdef Samplers samplers
    cdef Box box
    cdef object kept
    cdef str unfilterable
    cdef bint has_linear, has_nearest, reads_storage_images, writes

    cdef int use(self, uint64_t pairs, str role, Box box, int32_t layout) except -1
    cdef int add(self, uint64_t pairs, str role, Ledger *ledger, Run run, int32_t layout) except -1
    cdef keep(self, needed)
    cdef int32_t sampled_layout(self, Backing image) noexcept
    cdef int finish(self) except -1
    cdef int _check_overlaps(self) except -1
