"""Render passes and draws."""
