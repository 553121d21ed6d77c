"""Compiling and reflecting shaders; pipelines and their bindings."""
