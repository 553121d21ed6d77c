"""Lets writes to different regions of one subresource share a barrier.

State is kept for whole subresources, so two writes to one would conflict. A list therefore gathers the regions that it
writes in an image into groups whose members lie apart, and the scheduler lets the writes of a group run together.
"""

from __future__ import annotations

import cython
from cython import address, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan.structs import Bounds, BoundsList

from pumice.vulkan.box import Box

MOST = cython.declare(cython.Py_ssize_t, 1024)  # members to search for one write


@cython.no_gc
@cython.cclass
class WriteGroup:
    """Regions mostly come in rows. So only those after `older`, which bounds the earlier rows, need a look."""

    number: int
    members: BoundsList
    all: Bounds
    older: Bounds
    older_count: int

    def __dealloc__(self) -> None:
        free(self.members.at)

    def admit(self, box: Box) -> cython.bint:
        """Adds the box, unless it may overlap a member."""
        new: Bounds = bounds_of(box)
        if not self.members.count:
            self.all = new
        elif not meet(address(new), address(self.all)):
            self.older, self.older_count = self.all, self.members.count
        else:
            first: cython.Py_ssize_t = 0 if meet(address(new), address(self.older)) else self.older_count
            if self.members.count - first > MOST:
                return False
            for index in range(self.members.count - 1, first - 1, -1):
                if meet(address(new), self.members.at + index):
                    return False
        last: cython.Py_ssize_t = extend(address(self.members), 1)
        self.members.at[last] = new
        for axis in range(4):
            self.all.low[axis] = min(self.all.low[axis], new.low[axis])
            self.all.high[axis] = max(self.all.high[axis], new.high[axis])
        return True


def bounds_of(box: Box) -> Bounds:
    bounds = cython.declare(Bounds)
    bounds.low[0], bounds.high[0] = box.offset[0], box.offset[0] + box.size[0]
    bounds.low[1], bounds.high[1] = box.offset[1], box.offset[1] + box.size[1]
    bounds.low[2] = box.offset[2] + box.part.layer
    bounds.high[2] = bounds.low[2] + box.slices()
    bounds.low[3], bounds.high[3] = box.part.mip, box.part.mip + box.part.mips
    return bounds


def meet(a: pointer[Bounds], b: pointer[Bounds]) -> cython.bint:
    for axis in range(4):  # noqa: SIM110, as C has no generators
        if a.low[axis] >= b.high[axis] or b.low[axis] >= a.high[axis]:
            return False
    return True
