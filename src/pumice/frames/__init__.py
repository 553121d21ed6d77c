"""The frame loop, and windows to show its frames in."""
