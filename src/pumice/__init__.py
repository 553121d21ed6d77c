"""Vulkan 1.3 for Python: write commands in the order you mean, and every barrier is derived."""
