from pumice.commands.recorder cimport Recorder

cdef blit(Recorder recorder, src, dst, filter, flip)
cdef resolve(Recorder recorder, src, dst)
