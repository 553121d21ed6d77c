"""Buffers, images, their views, and samplers."""
