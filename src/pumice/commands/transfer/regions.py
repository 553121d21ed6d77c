"""The sources and destinations of a command that takes several, and the rule that they lie apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError
from pumice.resources.buffer import Buffer
from pumice.resources.home import own
from pumice.resources.texels import Texels
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL

Place = Buffer | Texels
Extents = tuple[tuple[int, int], ...]


def each_pair(recorder: Recorder, src: Any, dst: Any, copy: bool, record: Callable[[Any, Any], None]) -> None:
    """Records a command for a source and a destination, or for two lists of them, all or nothing.

    A copy takes buffers too, and between images with equally many mips, it takes them all.
    """
    with recorder:
        many = isinstance(src, list | tuple)
        if many != isinstance(dst, list | tuple) or (many and len(src) != len(dst)):
            raise UsageError("Give one source and one destination, or two lists of equal length.")
        kinds = (Buffer, Texels) if copy else (Texels,)
        wanted = "a buffer, an image, a view or a region" if copy else "an image, a view or a region"
        sources = [own(recorder.home, "src", place, kinds, wanted) for place in (src if many else [src])]
        targets = [own(recorder.home, "dst", place, kinds, wanted) for place in (dst if many else [dst])]
        if copy:
            pairs = [pair for source, target in zip(sources, targets, strict=True) for pair in _by_mip(source, target)]
            sources, targets = [source for source, _ in pairs], [target for _, target in pairs]
        _check_apart(sources, targets)
        stream, first = recorder.stream, len(recorder.stream)
        for source, target in zip(sources, targets, strict=True):
            record(source, target)
        # Regions of one mip would otherwise wait for each other, since it is tracked as a whole.
        separate = {place.backing for place in sources}.isdisjoint(place.backing for place in targets)
        if len(sources) > 1 and separate and stream is recorder.stream and len(stream) == first + len(sources):
            stream.merge(first)


def share_a_subresource(a: Texels, b: Texels) -> bool:
    """Whether the first mips of two parts of one image have a layer in common."""
    return a.mip == b.mip and max(a.layer, b.layer) < min(a.layer + a.layers, b.layer + b.layers)


def _by_mip(source: Place, target: Place) -> Iterable[tuple[Place, Place]]:
    if isinstance(source, Texels) and isinstance(target, Texels) and source.mips == target.mips > 1:
        return zip(source.levels(), target.levels(), strict=True)
    return [(source, target)]


def _extents(place: Place) -> list[tuple[object, Extents]]:
    """What it covers: for each buffer, or plane of a mip, a (begin, end) along each axis."""
    if isinstance(place, Buffer):
        return [(place.backing, ((place.begin, place.begin + place.size),))]
    box = place.box(place.aspects)
    axes = (
        *((start, start + length) for start, length in zip(box.offset, box.size, strict=True)),
        (box.layer, box.layer + box.layers),
    )
    return [((box.image, box.mip, aspect), axes) for aspect in (COLOR, DEPTH, STENCIL) if box.aspects & aspect]


def _check_apart(sources: list[Place], targets: list[Place]) -> None:
    """Sweeps each buffer or plane along its first axis. Targets count from 1, and sources, which may meet, are 0."""
    written = {place.backing for place in targets}
    if len(written) == len(targets) and written.isdisjoint(place.backing for place in sources):
        return
    groups: dict[object, dict[tuple[Extents, int], Place]] = defaultdict(dict)
    for index, place in [*enumerate(targets, 1), *((0, place) for place in sources)]:
        for key, extents in _extents(place):
            groups[key][extents, index] = place
    for group in groups.values():
        active: list[tuple[Extents, int]] = []
        for extents, index in sorted(group):
            active = [(other, number) for other, number in active if other[0][1] > extents[0][0]]
            for other, number in active:
                if (index or number) and _overlap(extents, other):
                    raise UsageError(
                        f"{group[other, number].label} overlaps {group[extents, index].label}, and this command "
                        "writes one of them. Keep them apart, or go through another resource."
                    )
            active.append((extents, index))


def _overlap(first: Extents, second: Extents) -> bool:
    return all(a < d and c < b for (a, b), (c, d) in zip(first, second, strict=True))
