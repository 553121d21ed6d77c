"""Reads and writes texture files and pictures. Needs no GPU."""
