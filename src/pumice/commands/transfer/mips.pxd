from pumice.commands.recorder cimport Recorder

cdef generate_mips(Recorder recorder, image, alpha)
