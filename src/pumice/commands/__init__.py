"""Records commands, and checks them against Vulkan's rules."""
