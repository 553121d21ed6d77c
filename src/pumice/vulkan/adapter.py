"""The GPUs that are installed, and the choice among them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pumice.errors import UnsupportedError, UsageError, shown
from pumice.vulkan.loader import INSTALL_DRIVER

ROLES = ("graphics", "compute", "transfer")
KINDS = ("other", "integrated", "discrete", "virtual", "cpu")  # in the order of VkPhysicalDeviceType
_PREFERENCE = ("discrete", "integrated", "virtual", "other", "cpu")
_GRAPHICS, _COMPUTE, _TRANSFER, _SPECIAL = 0x1, 0x2, 0x4, 0x160  # the last is video and optical flow


class Heap(NamedTuple):
    """One of an adapter's memory heaps, with its size in bytes."""

    size: int
    device_local: bool


class Family(NamedTuple):
    flags: int
    timestamp_bits: int
    whole_texels: bool  # it can copy any box of an image


@dataclass(frozen=True)
class Adapter:
    """A GPU as its driver describes it."""

    index: int
    name: str
    kind: str
    """"discrete", "integrated", "virtual", "cpu" or "other"."""
    vulkan: tuple[int, int, int]
    driver: str
    queues: tuple[str, ...]
    """The kinds of work that have a queue of their own."""
    heaps: tuple[Heap, ...] = field(repr=False)
    limits: Mapping[str, Any] = field(repr=False)
    """Vulkan's limits and properties, by their Vulkan names."""
    uuid: bytes = field(repr=False)


def pick_families(families: Sequence[Family]) -> dict[str, int]:
    """The family for each role that has its own. Those with a coarse copy granularity aren't worth their rules."""
    picked: dict[str, int] = {}
    for index, family in enumerate(families):
        if family.flags & _GRAPHICS and family.flags & _COMPUTE:
            picked.setdefault("graphics", index)
        elif family.flags & _COMPUTE:
            picked.setdefault("compute", index)
        elif family.flags & _TRANSFER and not family.flags & (_SPECIAL | _GRAPHICS) and family.whole_texels:
            picked.setdefault("transfer", index)
    return {role: picked[role] for role in ROLES if role in picked}


def choose_adapter(adapters: Sequence[Adapter], wish: int | str | Adapter | None) -> Adapter:
    if not adapters:
        raise UnsupportedError(f"Vulkan has no driver on this machine. {INSTALL_DRIVER}")
    wish = wish.index if isinstance(wish, Adapter) else wish
    wish = os.environ.get("PUMICE_ADAPTER", "") if wish is None else wish
    if not isinstance(wish, int | str):
        raise TypeError(f"adapter is an index or part of a name, not {shown(wish)}.")
    matches = [a for a in adapters if wish in (a.index, str(a.index))]
    if not matches and isinstance(wish, str):
        matches = [a for a in adapters if wish.lower() in a.name.lower()]
    if not matches:
        listing = "; ".join(f"{a.index}: {a.name}" for a in adapters)
        raise UsageError(f"No adapter matches {shown(wish)} (from adapter= or PUMICE_ADAPTER). There are: {listing}.")
    able = [a for a in matches if a.vulkan >= (1, 3) and "graphics" in a.queues]
    if not able:
        found = "; ".join(f"{a.name} has {a.vulkan[0]}.{a.vulkan[1]}" for a in matches)
        raise UnsupportedError(f"Pumice needs Vulkan 1.3 with a graphics queue, and {found}. {INSTALL_DRIVER}")
    # Of two CPU drivers, the newer is much the faster. GPUs keep the order that the system gives them.
    newest_first = sorted(able, key=lambda a: a.vulkan if a.kind == "cpu" else (), reverse=True)
    return min(newest_first, key=lambda a: _PREFERENCE.index(a.kind))
