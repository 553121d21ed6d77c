"""Bindings and pipeline variants, in the form that recording reads without touching Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cython
from cython import address, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.pumice.sync.records import PLAIN, Use, Uses
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.support import resize

from pumice.errors import UsageError
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.descriptors import DescriptorSet


class Feed:
    """A uniform block that `uniforms` feeds."""

    def __init__(self, name: Any, block: Any) -> None:
        self.name, self.block, self.signature, self.size = name, block, block.signature, block.size


class Variant:
    """The VkPipeline for one kind of pass and of vertices."""

    strides: Any
    extents: Any
    alignments: Any

    def __init__(self, pipeline: Handle, sources: Sequence[Any], writes_depth: cython.bint) -> None:
        self.pipeline, self.writes_depth = pipeline, writes_depth
        for index, source in enumerate(sources):
            self.strides[index], self.extents[index], self.alignments[index] = source


class Bindings:
    """A pipeline with its resources. Made by `Pipeline.bind`, and immutable."""

    uses: Uses
    checked: int  # 1 + the device's count of closes when it was last known to be open
    kept_by: int  # the last list that took hold of it
    used_by: int  # the last pass that noted its uses
    shut: bool

    def __init__(self, program: Any, filled: Any, name: Any) -> None:
        linked = program.linked
        self.program, self.name, self.context = program, name, linked.home.context
        self.feeds = tuple([feed and Feed(*feed) for feed in filled.feeds])
        self.fed = any(self.feeds)
        resources = [record.backing for record in filled.uses]
        self.set = DescriptorSet(linked.layout, filled.contents, filled.keep, resources, self.fed)
        self.layout, self.push_stages = linked.layout.pipeline_layout.value, linked.layout.push_stages
        self.push, self.push_size = linked.push, linked.push.size if linked.push else 0
        self.compute, self.command = program.compute, program.command
        self.records = list(filled.uses)
        resize(address(self.uses), len(self.records))
        use: pointer[Use] = self.uses.at
        track: ResourceState
        for _, track, use.begin, use.end, use.access, use.layout in self.records:
            use.ledger, use.kind = address(track.ledger), PLAIN
            use += 1

    def __dealloc__(self) -> None:
        free(self.uses.at)

    @property
    def label(self) -> str:
        return f'"{self.name}"' if self.name else f"the bindings of {self.program.linked.label}"

    @property
    def handle(self) -> int:
        """The VkDescriptorSet. Bind it as set 0, with a dynamic offset of 0 for each uniform block."""
        self.ensure(self.context)
        if self.fed:
            raise UsageError(f"{self.label} leave a block to `uniforms`, which plain Vulkan can't feed. Bind a buffer.")
        return int(self.set.handle)

    def fed_blocks(self) -> dict[str, Any]:
        return {feed.name: feed.block for feed in self.feeds if feed is not None}

    def ensure(self, context: Context) -> None:
        if context is not self.context:
            raise UsageError(f"{self.label} were made on another device. Make the pipeline on this one.")
        self.program.linked.ensure()
        if self.shut:
            raise UsageError(f"{self.label} are closed. Close them after their last use.")
        self.checked = context.closes + 1

    def close(self) -> None:
        """Lets go of the resources. Lists that already use them still run."""
        self.shut = True
        self.context.closes += 1
        self.uses.count = 0
        self.records, self.set = [], cython.cast(DescriptorSet, None)

    def __enter__(self) -> Bindings:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        bound = {record.name: record.backing.label for record in self.records}
        parts = ["closed"] if self.shut else [f"{name}={label}" for name, label in bound.items()]
        details = f": {', '.join(parts)}" if parts else ""
        return f"<Bindings of {self.program.linked.label}{details}>"
