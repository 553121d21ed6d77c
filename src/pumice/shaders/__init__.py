"""Compiles shaders, reflects them and packs their blocks. None of it needs a GPU."""
