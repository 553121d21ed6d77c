from pumice.commands.recorder cimport Recorder
from pumice.resources.resource cimport Resource

cdef bint scatter(Recorder recorder, list[Resource] parts) except -1
