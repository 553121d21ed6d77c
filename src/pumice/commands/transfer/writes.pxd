from pumice.commands.recorder cimport Recorder

cdef write(Recorder recorder, dst, data, row_pitch, rows)
cdef fill(Recorder recorder, target, value)
