from pumice.commands.recorder cimport Recorder
from pumice.formats cimport FormatInfo
from pumice.vulkan.box cimport Box

cdef tuple low_to_high(FormatInfo format)
cdef downsample(Recorder recorder, Box box, int alpha, double cutoff)
