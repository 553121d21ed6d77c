from pumice.commands.recorder cimport Recorder
from pumice.pipelines.bindings cimport Bindings
from pumice.sync.overlaps cimport Overlaps

cdef int use_pointers(Recorder recorder, Bindings bindings, uses, Overlaps in_pass, Py_ssize_t first) except -1
