from pumice.commands.recorder cimport Recorder
from pumice.commands.render.attachments cimport Attachments
from pumice.pipelines.bindings cimport Bindings

cdef int use_pointers(Recorder recorder, Bindings bindings, uses, Attachments attachments, Py_ssize_t first) except -1
