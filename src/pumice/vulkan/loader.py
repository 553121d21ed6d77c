"""Finds the Vulkan loader at run time, so that importing Pumice needs no Vulkan."""

import ctypes
import os
import sys
from functools import cache

from pumice.errors import UnsupportedError

_LIBRARY = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(sys.platform, "libvulkan.so.1")
_HOMEBREW = "/opt/homebrew/lib/libvulkan.1.dylib"  # macOS doesn't search there by itself

INSTALL_DRIVER = {
    "win32": "Install the current driver from your GPU's maker.",
    "darwin": "Install MoltenVK and the loader: brew install molten-vk vulkan-loader",
}.get(
    sys.platform,
    "Install the loader and a current driver for your GPU. On Debian or Ubuntu, `apt install libvulkan1 "
    "mesa-vulkan-drivers` covers AMD, Intel and the CPU; NVIDIA's driver brings its own.",
)
INSTALL_LAYER = (
    "Install the Vulkan SDK, or `apt install vulkan-validationlayers`, or run under `python3 dev.py run`, "
    "which brings its own."
)


@cache
def entry_point() -> int:
    """The address of vkGetInstanceProcAddr."""
    try:
        library = ctypes.CDLL(_HOMEBREW if os.access(_HOMEBREW, os.R_OK) else _LIBRARY)
    except OSError as error:
        raise UnsupportedError(f"The Vulkan loader ({_LIBRARY}) was not found. {INSTALL_DRIVER}") from error
    return ctypes.cast(library.vkGetInstanceProcAddr, ctypes.c_void_p).value or 0


def leave_without_destructors() -> None:
    """Makes a forked child end, once Python has, before the C libraries' exit handlers run.

    Those of drivers and layers join threads that only the parent has, and so hang or crash.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):  # glibc's, which hands over the exit status
        libc.on_exit(libc._exit, None)
