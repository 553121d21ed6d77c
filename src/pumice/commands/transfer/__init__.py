"""Copies, blits, clears and mips."""
