"""Cuts a box of texels into pieces that fit through staging."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from pumice import formats
from pumice.formats import FormatInfo, plane_format
from pumice.vulkan.backing import Backing
from pumice.vulkan.transfers import Box

Index = tuple[slice, ...]


def format_of(image: Backing) -> FormatInfo:
    format = formats.from_value(image.shape.formats[0])
    assert format
    return format


def pieces(box: Box, limit: int) -> Iterator[tuple[Box, Index]]:
    """Boxes of at most `limit` bytes, each with its index in an array of [layer or z, row, column].

    If the box covers its subresources, so does the first piece of each claim to. The rest then needs no zeroing.
    """
    format = plane_format(format_of(box.image), box.aspects)
    columns, rows = format.blocks(*box.size[:2])
    slices = box.layers * box.size[2]
    blocks = max(1, limit // format.block_bytes)
    if slices * rows * columns <= blocks:
        yield box, ()
        return
    across = min(columns, blocks)
    down = max(1, min(rows, blocks // columns))
    deep = max(1, blocks // (rows * columns))
    (width, height), volume = format.block, box.size[2] > 1
    for z, y, x in product(range(0, slices, deep), range(0, rows, down), range(0, columns, across)):
        count = min(deep, slices - z)
        first_layer, first_slice = (0, z) if volume else (z, 0)
        piece = box._replace(
            layer=box.layer + first_layer,
            layers=1 if volume else count,
            offset=(box.offset[0] + x * width, box.offset[1] + y * height, box.offset[2] + first_slice),
            size=(
                min(across * width, box.size[0] - x * width),
                min(down * height, box.size[1] - y * height),
                count if volume else 1,
            ),
            whole=box.whole and not (x or y or first_slice),
        )
        yield piece, (slice(z, z + deep), slice(y, y + down), slice(x, x + across))
