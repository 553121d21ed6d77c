"""What all of a pipeline's stages do through pointers, as accesses. `shaders/pointers.py` finds that for each stage."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import cython

from pumice.shaders.packing import ANY_MEMBER
from pumice.shaders.pointers import ESCAPES
from pumice.shaders.usage import READ, WRITE
from pumice.sync.access import STORAGE_READ, STORAGE_WRITE

if TYPE_CHECKING:
    from pumice.pipelines.layout import Linked
    from pumice.shaders.pointers import Flags


class Reach:
    """What is done through the pointers in one member of a block."""

    access: int
    escapes: bool

    def add(self, stage: str, flags: int) -> None:
        self.access |= (STORAGE_READ[stage] if flags & READ else 0) | (STORAGE_WRITE[stage] if flags & WRITE else 0)
        self.escapes |= flags & ESCAPES != 0


class PointerUses:
    stored: int  # the access through stored pointers
    push: dict[int, Reach]  # by the member's offset; ANY_MEMBER stands for those of every block
    feeds: list[tuple[int, dict[int, Reach]]]  # the same for each feed that has pointers, with its place

    def __init__(self, linked: Linked) -> None:
        stages = {module.stage: module.pointers for module in linked.modules if module.pointers}
        stored: Reach = Reach()
        anywhere = Reach()
        for stage, pointers in stages.items():
            stored.add(stage, pointers.stored)
        self.push = _reaches([(stage, pointers.push) for stage, pointers in stages.items()], anywhere)
        self.feeds = []
        feed: cython.Py_ssize_t = 0
        for binding in linked.bindings.values():
            declared = [
                (stage, stages[stage].blocks.get((resource.set, resource.binding), {}))
                for stage, resource in binding.declared
                if stage in stages and resource.kind == "uniform"
            ]
            if not binding.dynamic or binding.resource.aliases:  # no packer sees its pointers
                _reaches(declared, stored)
            elif len(reaches := _reaches(declared, anywhere)) > 1:
                self.feeds.append((feed, reaches))
            feed += binding.dynamic
        self.stored = stored.access


def _reaches(blocks: Iterable[tuple[str, Flags]], total: Reach) -> dict[int, Reach]:
    """Also adds them all to `total`."""
    reaches = {ANY_MEMBER: total}
    for stage, block in blocks:
        for offset, flags in block.items():
            reaches.setdefault(offset, Reach()).add(stage, flags)
            total.add(stage, flags)
    return reaches
