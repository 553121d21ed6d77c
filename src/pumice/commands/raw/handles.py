"""What plain Vulkan needs of a device, besides the handles of its resources."""

from __future__ import annotations

from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple

from pumice.submission.submitter import Submitter


class Handles(NamedTuple):
    """A device's Vulkan objects, as integers. They are good until it is closed."""

    instance: int
    physical_device: int
    device: int
    queues: dict[str, int]
    """The VkQueue for "graphics", "compute" and "transfer". Roles may share one."""
    families: dict[str, int]
    """The family index of each of those."""
    features: frozenset[str]
    extensions: frozenset[str]
    """Those enabled on the instance and on the device."""
    lock: AbstractContextManager[Any]
    """Hold it while you call anything on a VkQueue, since Pumice's own threads submit too."""


def handles_of(submitter: Submitter) -> Handles:
    context, roles = submitter.context, submitter.roles
    context.ensure()
    return Handles(
        context.instance.handle,
        context.physical_device,
        context.handle,
        {role: queue.handle for role, queue in roles.items()},
        {role: queue.family for role, queue in roles.items()},
        frozenset(context.features),
        frozenset(context.instance.extensions | context.extensions),
        _QueueLock(submitter),
    )


class _QueueLock:
    """The submit lock, once no present has the graphics queue."""

    def __init__(self, submitter: Submitter) -> None:
        self._lock, self._queue = submitter.lock, submitter.roles["graphics"]

    def __enter__(self) -> None:
        with ExitStack() as on_failure:
            on_failure.enter_context(self._lock)
            self._queue.wait_until_returned()
            on_failure.pop_all()

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
