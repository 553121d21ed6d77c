"""The sources and destinations of a command that takes several, and the rule that they lie apart."""

from __future__ import annotations

from typing import Any

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.image import View
from cython.cimports.pumice.resources.resource import Resource, check_resource
from cython.cimports.pumice.sync.grid import sort_bounds
from cython.cimports.pumice.sync.records import Bound
from cython.cimports.pumice.vulkan.backing import Backing

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError
from pumice.resources.texels import Texels
from pumice.vulkan.box import Box

FEW = cython.declare(cython.Py_ssize_t, 16)  # parts that are quicker to compare than to sort


def check_pairs(recorder: Recorder, src: Any, dst: Any, is_copy: cython.bint) -> list[Resource]:
    """Each source followed by its destination, from one of each or from two lists.

    A copy takes buffers too, and between images with equally many mips, it takes them all.
    """
    parts: list[Resource] = []
    several: cython.bint = isinstance(src, (list, tuple))
    if several != isinstance(dst, (list, tuple)) or (several and len(src) != len(dst)):
        raise UsageError("Give one source and one destination, or two lists of equal length.")
    if several:
        for source, target in zip(src, dst, strict=False):
            _add_pair(recorder, parts, source, target, is_copy)
    else:
        _add_pair(recorder, parts, src, dst, is_copy)

    if len(parts) > FEW:
        _sweep(parts)
        return parts
    for index in range(1, len(parts), 2):
        written = cast(Resource, parts[index])
        for other in range(len(parts)):
            if other != index and cast(Resource, parts[other]).backing is written.backing:
                _check_apart(parts, other, cast(Resource, parts[other]).box(), index, written.box())
    return parts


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
def _add_pair(recorder: Recorder, parts: list[Resource], src: Any, dst: Any, is_copy: cython.bint) -> None:
    source, target = _check_part(recorder, "src", src, is_copy), _check_part(recorder, "dst", dst, is_copy)
    if is_copy and isinstance(source, View) and isinstance(target, View):
        a, b = cast(View, source), cast(View, target)
        if a.part.mips == b.part.mips > 1:
            for mip in range(a.part.mips):
                parts += [a.at_mip(mip), b.at_mip(mip)]
            return
    parts.append(source)
    parts.append(target)


@cython.cfunc
def _check_part(recorder: Recorder, parameter: str, value: Any, is_copy: cython.bint) -> Resource:
    wanted = "a buffer, an image, a view or a region" if is_copy else "an image, a view or a region"
    return check_resource(
        recorder.submitter, parameter, value, Buffer if is_copy and type(value) is Buffer else Texels, wanted
    )


@cython.cfunc
def _check_apart(parts: list[Resource], first: cython.Py_ssize_t, a: Box, second: cython.Py_ssize_t, b: Box) -> None:
    if a.overlaps(b):
        raise UsageError(
            f"{cast(Resource, parts[first]).label()} overlaps {cast(Resource, parts[second]).label()}, and this "
            "command writes one of them. Keep them apart, or go through another resource."
        )


@cython.cfunc
def _sweep(parts: list[Resource]) -> None:
    """Lays all that lies in written resources along one line, and compares only the parts that meet there."""
    starts: dict[Backing, int] = {}  # of each written resource on the line
    length: uint64_t = 0
    backing: Backing | None = None
    for index in range(1, len(parts), 2):
        if cast(Resource, parts[index]).backing is not backing:
            backing = cast(Resource, parts[index]).backing
            if starts.setdefault(backing, length) == length:
                length += cast(uint64_t, backing.ledger.mips) << 32 if backing.ledger.mips else backing.ledger.length

    # Each pair of words is where a part ends on the line, and its index.
    room: bytearray = bytearray(len(parts) * (2 * sizeof(Bound) + 2 * sizeof(uint64_t)))
    bounds = cast(pointer[Bound], cast(cython.p_char, room))
    words = cast(pointer[uint64_t], bounds + 2 * len(parts))
    boxes: list[Box | None] = [
        cast(Resource, part).box() if cast(Resource, part).backing in starts else None for part in parts
    ]
    axis: cython.int = _emptiest_axis(boxes)
    count: cython.Py_ssize_t = 0
    for index in range(len(parts)):
        if (box := cast(Box, boxes[index])) is not None:
            start: uint64_t = starts[box.backing] + (cast(uint64_t, box.part.mip) << 32)
            bounds[count].at, bounds[count].slot = start + _begin(box, axis), cast(pointer[uint32_t], words + 2 * count)
            words[2 * count], words[2 * count + 1] = bounds[count].at + _length(box, axis), index
            count += 1
    bounds = sort_bounds(bounds, bounds + len(parts), count)

    # A destination looks ahead at every part that starts within it, and a source only at the destinations.
    next_written: cython.Py_ssize_t = 0
    for rank in range(count):
        end: uint64_t = cast(pointer[uint64_t], bounds[rank].slot)[0]
        own: cython.Py_ssize_t = _index(bounds + rank)
        while next_written < count and (next_written <= rank or not _index(bounds + next_written) & 1):
            next_written += 1
        for later in range(rank + 1 if own & 1 else next_written, count):
            if bounds[later].at >= end:
                break
            if (own | (other := _index(bounds + later))) & 1:
                _check_apart(parts, own, cast(Box, boxes[own]), other, cast(Box, boxes[other]))


@cython.cfunc
def _emptiest_axis(boxes: list[Box | None]) -> cython.int:
    """The one of x, y, and layers or z, along which the fewest of the boxes of texels lie beside each other."""
    covered = cython.declare(uint64_t[3], [0, 0, 0])
    span = cython.declare(uint64_t[3], [1, 1, 1])
    box: Box | None
    for box in boxes:
        if box is not None and box.format is not None:
            for axis in range(3):
                covered[axis] += _length(box, axis)
                span[axis] = max(span[axis], _begin(box, axis) + _length(box, axis))
    best: cython.int = 1 if covered[1] // span[1] < covered[0] // span[0] else 0
    return 2 if covered[2] // span[2] < covered[best] // span[best] else best


@cython.cfunc
@cython.exceptval(check=False)
def _begin(box: Box, axis: cython.int) -> uint64_t:
    return box.offset[0] if box.format is None else box.offset[axis] + (box.part.layer if axis == 2 else 0)


@cython.cfunc
@cython.exceptval(check=False)
def _length(box: Box, axis: cython.int) -> uint64_t:
    return box.size[0] if box.format is None else box.slices() if axis == 2 else box.size[axis]


@cython.cfunc
@cython.exceptval(check=False)
def _index(bound: pointer[Bound]) -> cython.Py_ssize_t:
    return cast(pointer[uint64_t], bound.slot)[1]
