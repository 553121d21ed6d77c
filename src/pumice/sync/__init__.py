"""Decides the order of commands and the barriers between them. Needs no GPU."""
