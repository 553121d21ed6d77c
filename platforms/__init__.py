"""Builds Pumice for another platform, and runs it in an emulator on Debian for x86-64."""
