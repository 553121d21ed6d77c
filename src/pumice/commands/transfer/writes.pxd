from pumice.commands.recorder cimport Recorder
from pumice.resources.buffer cimport Buffer

cdef write(Recorder recorder, dst, data, row_pitch, rows)
cdef repeat(Recorder recorder, Buffer buffer, bytes pattern)
cdef fill(Recorder recorder, target, value)
