"""Pipelines, their layouts and their bindings."""
