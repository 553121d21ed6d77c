"""Bindings while `bind` fills them in, and the rules between one slot and another."""

from __future__ import annotations

import cython
from cython import address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint64_t
from cython.cimports.pumice.sync.records import PLAIN, Ledger, Run, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan import vk

from pumice.errors import UsageError
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.program import Program
from pumice.resources.sampler import Samplers
from pumice.sync import access
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box

WRITES = cython.declare(uint64_t, access.WRITES)
STORAGE = cython.declare(uint64_t, access.STORAGE)


@cython.no_gc
@cython.freelist(4)
@cython.cclass
class Draft:
    """One that describes a table's member has no bindings, and notes the member in `box` and `kept`."""

    bindings: Bindings
    program: Program
    samplers: Samplers
    box: Box | None
    kept: object
    reads_storage_images: bool
    unfilterable: str | None  # a message about an image that is bound apart from its sampler
    has_linear: bool  # among such samplers
    has_nearest: bool
    writes: bool

    def use(self, pairs: uint64_t, role: str, box: Box, layout: int32_t) -> cython.int:
        if self.bindings is None:
            self.box = box
            return 0
        self.bindings.descriptors.resources.append(box.backing)
        for index in range(box.count_runs()):
            self.add(pairs, role, address(box.backing.ledger), box.run(index), layout)
        return 0

    def add(self, pairs: uint64_t, role: str, ledger: pointer[Ledger], run: Run, layout: int32_t) -> cython.int:
        self.writes |= pairs & WRITES != 0
        self.bindings.roles.append(role)
        last: cython.Py_ssize_t = extend(address(self.bindings.uses), 1)
        use: pointer[Use] = self.bindings.uses.at + last
        use.ledger, use.begin, use.end = ledger, run.begin, run.end
        use.access, use.layout, use.kind = pairs, layout, PLAIN
        return 0

    def keep(self, needed: object) -> None:
        if self.bindings is None:
            self.kept = needed
        else:
            self.bindings.descriptors.keep.append(needed)

    def sampled_layout(self, image: Backing) -> int32_t:
        """An image that is also read as storage must be sampled in the layout which that needs."""
        for index in range(self.bindings.uses.count if self.reads_storage_images else 0):
            use: pointer[Use] = self.bindings.uses.at + index
            if use.ledger == address(image.ledger) and use.access & STORAGE and not use.access & WRITES:
                return vk.IMAGE_LAYOUT_GENERAL
        return vk.IMAGE_LAYOUT_READ_ONLY_OPTIMAL

    def finish(self) -> cython.int:
        if self.unfilterable is not None and self.has_linear and not self.has_nearest:
            raise UsageError(f"{self.unfilterable}. Bind gpu.sampler(filter='nearest').")
        if self.writes and _may_repeat(self.bindings.uses.at, self.bindings.uses.count):
            self._check_overlaps()
        return 0

    def _check_overlaps(self) -> cython.int:
        """One range may be bound twice for storage, to work in place. Anything else beside a write is a mistake."""
        uses: pointer[Use] = self.bindings.uses.at
        writes = self.program.writes
        try:
            for index in range(self.bindings.uses.count):
                if uses[index].access & WRITES:
                    writes.add(uses + index, index)
            for index in range(self.bindings.uses.count):
                if not uses[index].access & WRITES and (writer := writes.find(uses + index, True)) >= 0:
                    if uses[index].access & ~STORAGE:
                        raise _overlap(
                            uses + index, self.bindings.roles[index], uses + writer, self.bindings.roles[writer]
                        )
                    uses[index].access |= uses[writer].access & WRITES
        finally:
            writes.clear()
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def _may_repeat(uses: pointer[Use], count: cython.Py_ssize_t) -> cython.bint:
    """False if they are few, and each is of another resource."""
    if count > 16:
        return True
    for index in range(1, count):
        for earlier in range(index):
            if uses[index].ledger == uses[earlier].ledger:
                return True
    return False


@cython.cfunc
def _overlap(use: pointer[Use], role: str, write: pointer[Use], writer: str) -> UsageError:
    place = cast(ResourceState, use.ledger.track).describe(max(use.begin, write.begin), min(use.end, write.end))
    fix = "another mip, layer or image" if use.ledger.mips else "another range or buffer"
    return UsageError(
        f"{place} is {access.verb(use.access)} as {role} while it is written as {writer}. Bind {fix} to one of them."
    )
