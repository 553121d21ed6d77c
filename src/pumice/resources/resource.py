"""What buffers and images, and all their ranges, views and regions, have in common.

The fields of these classes are C's, so users don't see them. Modules that aren't compiled use the functions here.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

import cython
from cython.cimports.cpython.object import PyObject_TypeCheck, PyTypeObject

from pumice.arrays import Array
from pumice.errors import UsageError, shown
from pumice.submission.submitter import Submitter
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box

if TYPE_CHECKING:
    from typing import Self

R = TypeVar("R", bound="Resource")

# These give `interop.exchange` and `notebook.display`. Those lie above, so `device` sets them.
interop: list[Callable[[], ModuleType]] = []
notebook: list[Callable[[], ModuleType]] = []


@cython.freelist(64)
@cython.cclass
class Resource:
    submitter: Submitter
    backing: Backing
    closed: bool  # this range or view alone

    def label(self) -> str:
        """How messages name it."""
        return self.backing.label

    def box(self) -> Box:
        raise TypeError(f"{self.label()} is no range of bytes or box of texels.")

    def check_open(self) -> cython.int:
        if self.closed or self.backing.ledger.closed or self.backing.context.refusal is not None:
            self.backing.ensure()
            raise UsageError(f"{self.label()} is closed. Close it after its last use.")
        return 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.closed = True
        self.backing.context.closes += 1


def check_resource(submitter: Submitter, parameter: str, value: Any, kind: type[R], wanted: str) -> R:
    """The argument, once it is known to be of the right kind, open, and of this device."""
    if not PyObject_TypeCheck(value, cython.cast(cython.pointer[PyTypeObject], kind)):
        raise TypeError(f"{parameter} takes {wanted}, not {shown(value)}.")
    if cython.cast(Resource, value).submitter is not submitter:
        raise UsageError(
            f"{label_of(value)}, given as {parameter}, belongs to another device. Copy it through the host."
        )
    Resource.check_open(cython.cast(Resource, value))
    return cython.cast(Resource, value)  # type: ignore[no-any-return]


def backing_of(resource: Resource) -> Backing:
    return resource.backing


def box_of(resource: Resource) -> Box:
    """Raises if the resource is closed."""
    resource.check_open()
    return resource.box()


def label_of(resource: Resource) -> str:
    return resource.label()


def submitter_of(resource: Resource) -> Submitter:
    return resource.submitter


def copy_to_host(resource: Any, dtype: Any, copy: Any) -> Array:
    """numpy's `__array__`."""
    if copy is False:
        raise UsageError(f"{label_of(resource)} is on the GPU, so it can't become an array without a copy.")
    array: Array = resource.read()
    return array if dtype is None else array.astype(dtype, copy=False)
