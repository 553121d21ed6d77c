"""`pumice view`: a small renderer, written on the public API alone."""

from pumice.viewer.app import render, show, why_no_window

__all__ = ["render", "show", "why_no_window"]
