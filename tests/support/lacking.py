"""For tests of what a platform may lack."""

import contextlib
import ctypes
import importlib.util
import sys

import pytest

needs_qt = pytest.mark.skipif(not importlib.util.find_spec("PySide6"), reason="needs Qt, which wine 8 can't load")
needs_layer_threads = pytest.mark.skipif(
    sys.platform == "win32" and hasattr(ctypes.cdll.ntdll, "wine_get_version"),
    reason="wine crashes when one of the Linux layer's own threads calls back",
)


def symlink(link, target):
    """Skips the test where there are none: Windows asks for a privilege, and wine 8 only pretends to make one."""
    with contextlib.suppress(OSError):
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("needs symbolic links")
