"""Meeting other libraries: buffers shared with CUDA through DLPack, and pictures for notebooks."""
