"""A pipeline with its resources: a descriptor set, and the uses that each draw or dispatch with it has."""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import cast
from cython.cimports.libc.stdlib import free
from cython.cimports.pumice.sync.records import Uses
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.vulkan.backing import Backing

from pumice.errors import UsageError
from pumice.pipelines.program import Program
from pumice.vulkan.descriptors import Allocation, DescriptorSet


@cython.freelist(32)
@cython.cclass
class Bindings:
    """A pipeline with its resources. Made by `Pipeline.bind`, and immutable."""

    name: str | None
    program: Program
    descriptors: DescriptorSet  # None once it is closed
    allocation: Allocation | None  # once its handle has been given out
    uses: Uses
    roles: list[str]  # for each use, its name in the shader
    fed: int  # a bit for each of the program's feeds that has no buffer
    follower: Callable[[Bindings], Bindings] | None  # gives the bindings for the newest code, if it is reloaded
    used_by: int  # the last pass that took its uses

    def __init__(self) -> None:
        raise TypeError("Bindings are made by pipeline.bind().")

    def __dealloc__(self) -> None:
        free(self.uses.at)

    @property
    def handle(self) -> int:
        """The VkDescriptorSet. Bind it as set 0, with a dynamic offset of 0 for each uniform block."""
        self.check_open()
        if self.follower is not None and (newest := self.follower(self)) is not self:
            return int(newest.handle)
        if self.fed:
            raise UsageError(
                f"{self.label()} leave a block to `uniforms`, which plain Vulkan can't feed. Bind a buffer."
            )
        if self.descriptors.tables is not None:
            raise UsageError(f"{self.label()} have a table, whose descriptor set changes from one submit to the next.")
        if not self.descriptors.layout.count:
            return 0
        for resource in self.descriptors.resources:
            cast(Backing, resource).ensure()
        if self.allocation is None:
            self.allocation = self.descriptors.layout.find(self.descriptors, None, self.program.submitter.batches)
        return int(cast(Allocation, self.allocation).handle)

    def close(self) -> None:
        """Lets go of the resources. Lists that already use them still run."""
        self.program.context.closes += 1
        self.uses.count, self.follower = 0, None
        self.descriptors, self.allocation = cast(DescriptorSet, None), None

    def __enter__(self) -> Bindings:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        bound = {self.roles[i]: cast(ResourceState, self.uses.at[i].ledger.track) for i in range(self.uses.count)}
        parts = (
            ["closed"] if self.descriptors is None else [f"{role.strip('`')}={it.label}" for role, it in bound.items()]
        )
        return f"<Bindings of {self.program.label}{': ' if parts else ''}{', '.join(parts)}>"

    def label(self) -> str:
        return f'"{self.name}"' if self.name else f"the bindings of {self.program.label}"

    def check_open(self) -> cython.int:
        self.program.check_open()
        if self.descriptors is None:
            raise UsageError(f"{self.label()} are closed. Close them after their last use.")
        return 0
