from pumice.commands.recorder cimport Recorder

cdef read(Recorder recorder, source, out, channels)
