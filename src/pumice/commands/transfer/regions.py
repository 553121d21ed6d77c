"""The sources and destinations of a command that takes several, and the rule that they lie apart."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.pumice.commands.transfer.structs import Swept
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.image import View
from cython.cimports.pumice.resources.resource import Resource, check_resource
from cython.cimports.pumice.sync.grid import sort_bounds
from cython.cimports.pumice.sync.records import Bound, Run
from cython.cimports.pumice.vulkan.backing import Backing
from cython.cimports.pumice.vulkan.structs import Bounds
from cython.cimports.pumice.vulkan.write_groups import bounds_of, meet

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError
from pumice.resources.texels import Texels
from pumice.vulkan.box import Box

FEW = cython.declare(cython.Py_ssize_t, 16)  # parts that are quicker to compare than to sort
SIDE = cython.declare(uint64_t, 1 << 18)  # more than any image has along an axis
ONE_TEXEL = cython.declare(Bounds, {"low": [0, 0, 0, 0], "high": [1, 1, 1, 1]})  # buffers meet wherever the line says


def check_pairs(recorder: Recorder, src: Any, dst: Any, is_copy: cython.bint) -> list[Resource]:
    """Each source followed by its destination, from one of each or from two lists.

    A copy takes buffers too, and between images with equally many mips, it takes them all.
    """
    several: cython.bint = isinstance(src, (list, tuple))
    if several and isinstance(dst, (list, tuple)):
        src, dst = list(src), list(dst)  # a subclass may yield other items than it counts
    if several != isinstance(dst, (list, tuple)) or (several and len(src) != len(dst)):
        raise UsageError("Give one source and one destination, or two lists of equal length.")
    given: list[Any] = [None] * (2 * len(src)) if several else [src, dst]
    if several:
        given[::2], given[1::2] = src, dst
    by_mip: cython.bint = False
    for index in range(0, len(given), 2):
        check_pair(recorder, given[index], given[index + 1], is_copy)
        by_mip |= is_copy and has_mips_in_common(given[index], given[index + 1])
    parts: list[Resource] = _by_mip(given) if by_mip else cast(list, given)

    if len(parts) > FEW:
        _sweep(parts)
        return parts
    for index in range(1, len(parts), 2):
        for other in range(len(parts)):
            if other != index:
                check_apart(parts[other], parts[index])
    return parts


def check_pair(recorder: Recorder, src: Any, dst: Any, is_copy: cython.bint) -> cython.int:
    wanted = "a buffer, an image, a view or a region" if is_copy else "an image, a view or a region"
    check_resource(recorder.submitter, "src", src, Buffer if is_copy and type(src) is Buffer else Texels, wanted)
    check_resource(recorder.submitter, "dst", dst, Buffer if is_copy and type(dst) is Buffer else Texels, wanted)
    return 0


def has_mips_in_common(src: object, dst: object) -> cython.bint:
    if type(src) is Buffer or not (isinstance(src, View) and isinstance(dst, View)):
        return False
    return bool(cast(View, src).part.mips == cast(View, dst).part.mips > 1)


def check_apart(a: Resource, b: Resource) -> cython.int:
    if a.backing is b.backing and a.box().overlaps(b.box()):
        raise UsageError(
            f"{a.label()} overlaps {b.label()}, and this command writes one of them. Keep them apart, or go through "
            "another resource."
        )
    return 0


def merge_pairs(recorder: Recorder, parts: list[Resource]) -> None:
    """Makes one step of those that a command has recorded, if each pair took one and none reads a target."""
    if len(parts) > 2 and recorder.stream.steps.count == recorder.steps_before + len(parts) // 2:
        sources = {cast(Resource, part).backing for part in parts[::2]}
        if sources.isdisjoint([cast(Resource, part).backing for part in parts[1::2]]):
            recorder.stream.merge(recorder.steps_before)


def first_mip(texels: Texels, aspects: uint32_t) -> Box:
    box: Box = texels.box()
    box.part.mips = 1
    return box if aspects == box.part.aspects else box.of_aspect(aspects)


@cython.cfunc
def _by_mip(given: list[Any]) -> list[Resource]:
    parts: list[Resource] = []
    for src, dst in zip(given[::2], given[1::2], strict=True):
        if has_mips_in_common(src, dst):
            for mip in range(cast(View, src).part.mips):
                parts += [cast(View, src).at_mip(mip), cast(View, dst).at_mip(mip)]
        else:
            parts += [src, dst]
    return parts


@cython.cfunc
def _sweep(parts: list[Resource]) -> None:
    """Lays all that lies in written resources along one line, and compares only the parts that meet there.

    Those that begin together make a row, which is sorted along another axis.
    """
    starts: dict[Backing, int] = {}  # of each written resource on the line
    length: uint64_t = 0
    backing: Backing | None = None
    has_images: cython.bint = False
    for index in range(1, len(parts), 2):
        if parts[index].backing is not backing:
            backing = parts[index].backing
            has_images |= backing.ledger.mips != 0
            if starts.setdefault(backing, length) == length:
                length += backing.ledger.mips * SIDE if backing.ledger.mips else backing.ledger.length

    room: bytes = PyBytes_FromStringAndSize(NULL, len(parts) * (2 * sizeof(Bound) + sizeof(Swept)))
    bounds = cast(pointer[Bound], cast(cython.p_char, room))
    part = cast(pointer[Swept], bounds + 2 * len(parts))
    axis: cython.int = _emptiest_axis(parts, starts) if has_images else 0
    across: cython.int = axis == 0
    scale: uint64_t = SIDE if has_images else 1
    count: cython.Py_ssize_t = 0
    # Sources mostly share a resource, and so do destinations. Taking each in turn spares most lookups.
    for first in range(2):
        backing = None
        for index in range(first, len(parts), 2):
            if parts[index].backing is not backing:
                backing = parts[index].backing
                start: int64_t = starts.get(backing, -1)
            if start >= 0:
                run: Run = _lay(parts[index], axis, address(part.bounds))
                part.end, part.index = (start + run.end) * scale, index
                bounds[count].at = (start + run.begin) * scale + part.bounds.low[across] % scale
                bounds[count].slot = cast(pointer[uint32_t], part)
                part, count = part + 1, count + 1
    _compare(parts, sort_bounds(bounds, bounds + count, count), count, across, scale)


@cython.cfunc
def _compare(
    parts: list[Resource], bounds: pointer[Bound], count: cython.Py_ssize_t, across: cython.int, scale: uint64_t
) -> None:
    """A destination looks ahead at every part that starts within it, and a source only at the destinations."""
    next_row: cython.Py_ssize_t = count
    next_written: cython.Py_ssize_t = count
    for rank in range(count - 1, -1, -1):
        own = cast(pointer[Swept], bounds[rank].slot)
        if rank + 1 < count and bounds[rank].at ^ bounds[rank + 1].at >= scale:
            next_row = rank + 1
        own.next_row = next_row
        later: cython.Py_ssize_t = rank + 1 if own.index & 1 else next_written
        while later < count and bounds[later].at < own.end:
            other = cast(pointer[Swept], bounds[later].slot)
            if (own.index | other.index) & 1 and meet(address(own.bounds), address(other.bounds)):
                check_apart(parts[own.index], parts[other.index])
            later = other.next_row if other.bounds.low[across] >= own.bounds.high[across] else later + 1
        next_written = rank if own.index & 1 else next_written


@cython.cfunc
def _lay(part: Resource, axis: cython.int, bounds: pointer[Bounds]) -> Run:
    """Fills in its bounds, and returns where it lies on its resource's stretch of the line."""
    if type(part) is Buffer:
        bounds[0] = ONE_TEXEL
        return Run(begin=cast(Buffer, part).offset, end=cast(Buffer, part).offset + cast(Buffer, part).size)
    bounds[0] = bounds_of(part.box())
    return Run(begin=bounds.low[3] * SIDE + bounds.low[axis], end=bounds.low[3] * SIDE + bounds.high[axis])


@cython.cfunc
def _emptiest_axis(parts: list[Resource], written: dict[Backing, int]) -> cython.int:
    """The one of x, y, and layers or z, along which the fewest of the boxes of texels lie beside each other."""
    covered = cython.declare(uint64_t[3], [0, 0, 0])
    span = cython.declare(uint64_t[3], [1, 1, 1])
    for part in parts:
        if part.backing.ledger.mips and part.backing in written:
            bounds: Bounds = bounds_of(part.box())
            for axis in range(3):
                covered[axis] += bounds.high[axis] - bounds.low[axis]
                span[axis] = max(span[axis], bounds.high[axis])
    best: cython.int = 1 if covered[1] // span[1] < covered[0] // span[0] else 0
    return 2 if covered[2] // span[2] < covered[best] // span[best] else best
