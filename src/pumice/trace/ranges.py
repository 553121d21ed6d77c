"""Names resources and their parts. The tracker sees each as a line: of bytes, or of planes, mips and layers."""

from __future__ import annotations

from typing import Any

from pumice import formats
from pumice.sync.resource_state import ASPECT_NAMES
from pumice.trace.records import Range, Resource

Run = tuple[int, int]


def resource_of(serial: int, name: str | None, length: int, shape: Any) -> Resource:
    label = f'"{name}"' if name else f"{'image' if shape else 'buffer'} #{serial}"
    if shape is None:
        return Resource(name or label, label, (length,))
    aspects = ("depth", "stencil") if length > shape.mips * shape.layers else (ASPECT_NAMES[shape.aspects],)
    format = str(formats.from_value(shape.formats[0]))
    return Resource(name or label, label, shape.size[: shape.dimensions], format, aspects, shape.mips, shape.layers)


def ranges_of(resource: Resource, runs: list[Run]) -> list[tuple[Range, list[Run]]]:
    """Few ranges that cover these runs, each with its share of them."""
    runs = _joined(runs)
    if not resource.mips:
        whole = (0, *resource.size)
        return [(Range("" if run == whole else f"bytes {run[0]}:{run[1]}", range(*run)), [run]) for run in runs]

    boxes: list[tuple[int, range, range, list[Run]]] = []
    for begin, end in runs:
        while begin < end:
            row, layer = divmod(begin, resource.layers)
            plane, mip = divmod(row, resource.mips)
            layers = range(layer, min(resource.layers, layer + end - begin))
            rows = min((end - begin) // resource.layers, resource.mips - mip) if len(layers) == resource.layers else 1
            mips, share = range(mip, mip + rows), [(begin, begin + rows * len(layers))]
            begin = share[0][1]
            if boxes and (boxes[-1][0], boxes[-1][1].stop, boxes[-1][2]) == (plane, mip, layers):
                _, above, _, earlier = boxes.pop()
                mips, share = range(above.start, mips.stop), earlier + share
            boxes.append((plane, mips, layers, share))
    if len(boxes) == 2 and boxes[0][1:3] == boxes[1][1:3]:
        _, mips, layers, share = boxes[0]
        return [(_subresources(resource, "depth and stencil", mips, layers), share + boxes[1][3])]
    return [
        (_subresources(resource, resource.aspects[plane], mips, layers), share) for plane, mips, layers, share in boxes
    ]


def _joined(runs: list[Run]) -> list[Run]:
    joined: list[Run] = []
    for begin, end in sorted(runs):
        if joined and begin <= joined[-1][1]:
            begin, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((begin, end))
    return joined


def _subresources(resource: Resource, aspect: str, mips: range, layers: range) -> Range:
    words = [aspect] if len(resource.aspects) > 1 and aspect in resource.aspects else []
    for noun, part, total in (("mip", mips, resource.mips), ("layer", layers, resource.layers)):
        if len(part) < total:
            words.append(f"{noun} {part.start}" if len(part) == 1 else f"{noun}s {part.start}:{part.stop}")
    return Range(" ".join(words), None, aspect, mips, layers)
