"""What becomes of open devices when the process ends or forks."""

from __future__ import annotations

import atexit
import os
import weakref

from pumice.submission.submitter import Submitter
from pumice.vulkan.context import Context
from pumice.vulkan.loader import leave_without_destructors

_submitters: weakref.WeakSet[Submitter] = weakref.WeakSet()
_contexts: weakref.WeakSet[Context] = weakref.WeakSet()  # a ticket or a future can keep one after its device has gone


def watch(submitter: Submitter) -> None:
    _submitters.add(submitter)
    _contexts.add(submitter.context)


@atexit.register
def _close_all() -> None:
    """Drivers don't survive the interpreter's end with work in flight."""
    for submitter in list(_submitters):
        submitter.close()
    for context in list(_contexts):
        context.close()


def _abandon_all() -> None:
    """A forked child has the parent's handles, but not the driver's threads."""
    for context in list(_contexts):
        context.abandon()
    if _contexts:
        leave_without_destructors()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
