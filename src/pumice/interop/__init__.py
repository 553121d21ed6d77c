"""Sharing buffers with CUDA, through DLPack."""
