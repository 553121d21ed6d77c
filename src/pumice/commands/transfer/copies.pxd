from pumice.commands.recorder cimport Recorder
from pumice.resources.texels cimport Texels

cdef copy(Recorder recorder, src, dst, row_pitch, rows)
cdef copy_image(Recorder recorder, Texels source, Texels target)
