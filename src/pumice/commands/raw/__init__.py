"""Plain Vulkan in the middle of a list."""
