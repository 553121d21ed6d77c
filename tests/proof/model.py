"""Buffers and images that live twice, on the GPU and as numpy bytes, and the parts of them that commands address."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

ONE = np.frombuffer(np.float32(1).tobytes(), np.uint8)


class Named(NamedTuple):
    """An object of Pumice's, and how the listing of a program spells it."""

    object: object
    text: str


class Buffer:
    def __init__(self, named, content, memory, is_arguments):
        self.named, self.bytes, self.memory = named, content, memory
        self.has_own_handle = self.handed_over = False
        self.is_arguments = is_arguments  # every word stays below 4, so any part is sound as indices or counts


@dataclass
class Range:
    buffer: Buffer
    start: int
    stop: int

    @property
    def named(self):
        whole = self.buffer.named
        if self.stop - self.start == len(self.buffer.bytes):
            return whole
        return Named(whole.object[self.start : self.stop], f"{whole.text}[{self.start}:{self.stop}]")

    @property
    def bytes(self):
        return self.buffer.bytes[self.start : self.stop]

    def words(self):
        return self.bytes.view(np.uint32)

    def overlaps(self, other):
        return getattr(other, "buffer", None) is self.buffer and self.start < other.stop and other.start < self.stop


class Kind(NamedTuple):
    format: str
    aspects: dict[str, int]  # the bytes of each in a block
    block: int = 1
    samples: int = 1


KINDS = {
    "color": Kind("r8g8b8a8_unorm", {"color": 4}),
    "volume": Kind("r8g8b8a8_unorm", {"color": 4}),
    "multisampled": Kind("r8g8b8a8_unorm", {"color": 4}, samples=4),  # all samples of a pixel stay equal
    "blocks": Kind("bc1_rgba_unorm_block", {"color": 8}, block=4),
    "depth": Kind("d32_sfloat", {"depth": 4}),
    "depth_samples": Kind("d32_sfloat", {"depth": 4}, samples=4),
    "depth_stencil": Kind("d32_sfloat_s8_uint", {"depth": 4, "stencil": 1}),
}


class Image:
    """`planes[aspect][mip]` is indexed by layer or z, block row, block column and byte."""

    def __init__(self, named, kind, size, mips, layers):
        self.named, self.kind, self.size, self.mips, self.layers = named, kind, size, mips, layers
        self.handed_over = False
        self.block = block = KINDS[kind].block
        self.planes = {aspect: [] for aspect in KINDS[kind].aspects}
        for mip in range(mips):
            width, height, depth = (*self.mip_size(mip), layers)[:3]
            for aspect, length in KINDS[kind].aspects.items():
                plane = np.zeros((depth, -(-height // block), -(-width // block), length), np.uint8)
                plane[:] = ONE if aspect == "depth" else 0
                self.planes[aspect].append(plane)

    def mip_size(self, mip):
        return tuple(max(1, length >> mip) for length in self.size)


@dataclass
class View:
    """Subresources of an image or, with `box`, the same blocks of each: a range of z, of rows and of columns."""

    image: Image
    aspects: tuple[str, ...]
    mips: range
    layers: range
    box: tuple[range, range, range] | None = None
    options: dict = field(default_factory=dict)

    @property
    def named(self):
        image, options = self.image, dict(self.options)
        if len(self.mips) < image.mips:
            options["mip"] = _index(self.mips)
        if len(self.layers) < image.layers:
            options["layer"] = _index(self.layers)
        if len(self.aspects) < len(image.planes):
            options["aspect"] = self.aspects[0]
        view, text = image.named
        if options:
            view, text = view.view(**options), f"{text}.view({', '.join(f'{k}={v!r}' for k, v in options.items())})"
        if self.box and "z" not in options:
            sides = list(zip(self.box[::-1], image.mip_size(self.mips[0]), strict=False))
            offset = tuple(side.start * image.block for side, _ in sides)
            size = tuple(min(side.stop * image.block, edge) - side.start * image.block for side, edge in sides)
            view, text = view.region(offset, size), f"{text}.region({offset}, {size})"
        return Named(view, text)

    def plane(self, aspect, mip):
        plane = self.image.planes[aspect][mip]
        z, y, x = (slice(side.start, side.stop) for side in self.box) if self.box else [slice(None)] * 3
        return plane[z if self.image.kind == "volume" else slice(self.layers.start, self.layers.stop), y, x]

    @property
    def bytes(self):
        return self.plane(self.aspects[0], self.mips[0])

    def words(self):
        """The texels of the last mip, as a shader of kernels.py counts them."""
        plane = self.plane(self.aspects[0], self.mips[-1])
        return plane.reshape(-1).view(np.uint32) if plane.shape[-1] == 4 else plane.reshape(-1).astype(np.uint32)

    def overlaps(self, other):
        """Whether they share a subresource, or an aspect's partner, which an attachment may rewrite."""
        if getattr(other, "image", None) is not self.image:
            return False
        return all(
            a.start < b.stop and b.start < a.stop for a, b in [(self.mips, other.mips), (self.layers, other.layers)]
        )


def _index(span):
    return span.start if len(span) == 1 else slice(span.start, span.stop)
