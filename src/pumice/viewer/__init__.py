"""`pumice view`: a small renderer, written on the public API alone."""

from pumice.viewer.app import describe_model, is_model, render

__all__ = ["describe_model", "is_model", "render"]
