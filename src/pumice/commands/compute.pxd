from pumice.commands.recorder cimport Recorder

cpdef dispatch(Recorder recorder, bindings, groups, threads, push)
