"""For tests of what a platform may lack."""

import contextlib
import importlib.util

import pytest

needs_qt = pytest.mark.skipif(not importlib.util.find_spec("PySide6"), reason="needs Qt, which wine 8 can't load")


def symlink(link, target):
    """Skips the test where there are none: Windows asks for a privilege, and wine 8 only pretends to make one."""
    with contextlib.suppress(OSError):
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("needs symbolic links")
