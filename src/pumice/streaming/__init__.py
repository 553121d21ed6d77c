"""Loads images in the background, without stalling a frame."""
