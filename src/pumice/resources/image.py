"""Images, and the views and regions that address their parts. An image is the view of all of itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, SupportsIndex, TypeVar

from pumice import formats
from pumice._flag_table import IMAGE_CREATE, SWIZZLES, VIEW_TYPES
from pumice.arguments import check_int, check_name, check_sequence, lowered
from pumice.errors import UnsupportedError, UsageError, choose, shown
from pumice.formats import FormatInfo, mip_size
from pumice.resources.home import Home
from pumice.resources.texels import Size, Texels
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL
from pumice.vulkan.backing import Backing, ViewShape
from pumice.vulkan.context import Handle
from pumice.vulkan.format_support import RENDER, SAMPLED, STORAGE, USAGES

KINDS = lowered(VIEW_TYPES)
ASPECTS = {"color": COLOR, "depth": DEPTH, "stencil": STENCIL}
_SWIZZLES = {"0": SWIZZLES["ZERO"], "1": SWIZZLES["ONE"]} | {letter: SWIZZLES[letter.upper()] for letter in "rgba"}

T = TypeVar("T", bound=Texels)


def dimensions_of(kind: str) -> int:
    return 2 if kind.startswith("cube") else int(kind[0])


def _position(noun: str, index: Any, count: int) -> int:
    """A negative index counts from the end."""
    position = check_int(noun, index, -(1 << 62), 1 << 62)
    return position + count if position < 0 else position


class View(Texels):
    """Some mips, layers and aspects of an image. One view serves copies, blits, clears, attachments and bindings."""

    kind_given = False  # otherwise a binding may take it as the kind that its shader declares
    swizzle_given = False  # otherwise it is the file's, which only sampling applies

    @property
    def label(self) -> str:
        if self.name and not isinstance(self, Image):
            return f'"{self.name}"'
        aspects = 0 if self.aspects == self.backing.shape.aspects else self.aspects
        return self.backing.describe_part(aspects, self.mip, self.mips, self.layer, self.layers)

    @property
    def handle(self) -> int:
        """The VkImageView."""
        self.ensure()
        usage = self.backing.usage & self.home.support.usage_of(self.facts)
        if self.swizzle != "rgba":
            usage &= SAMPLED
        elif self.kind == "3d":
            usage &= SAMPLED | STORAGE
        if not usage:
            self.need("sampled")
        self.home.settle(self.backing)
        return self.vulkan_view(usage, self.kind).value

    def view(
        self,
        *,
        mip: SupportsIndex | slice | None = None,
        layer: SupportsIndex | slice | None = None,
        aspect: str | None = None,
        kind: str | None = None,
        format: str | None = None,
        swizzle: str | None = None,
        name: str | None = None,
    ) -> View:
        """A part of this image or view, or all of it seen another way. `mip` and `layer` count from its own first."""
        self.ensure()
        view = self._derive(View)
        view.name = check_name(name)
        first, view.mips = self._span("mip", mip, self.mips)
        view.mip += first
        first, view.layers = self._span("layer", layer, self.layers)
        view.layer += first
        if aspect is not None:
            view.aspects = choose("aspect", aspect, ASPECTS)
            if not view.aspects & self.aspects:
                raise UsageError(f"{self.label} is {self.facts}, which has no {aspect} aspect.")
        if format is not None:
            view.facts = self._view_format(formats.info(format))
        if swizzle is not None:
            view.swizzle, view.swizzle_given = self._swizzled(swizzle), True
        if kind is not None:
            choose("kind", kind, KINDS)
            view.kind, view.kind_given = kind, True
        elif layer is not None:
            view.kind, view.kind_given = self._infer_kind(view.layers, isinstance(layer, slice)), False
        view.extent = view._mip_extent()
        view.check_kind(view.kind)
        return view

    def region(self, offset: Sequence[int], size: Sequence[int]) -> Region:
        """A box of the first mip's texels, in every layer. `offset` and `size` are (x, y, z), or shorter."""
        self.ensure()
        start = [check_int("offset", n) for n in check_sequence("offset", offset, 1, 3)]
        lengths = [check_int("size", n, 1) for n in check_sequence("size", size, 1, 3)]
        x, y, z = start + [0] * (3 - len(start))
        region = self._derive(Region)
        region.origin, region.mips = (x, y, z), 1
        region.kind = "2d_array" if self.kind.startswith("cube") else self.kind
        width, height, depth = lengths + [self.extent[axis] - region.origin[axis] for axis in range(len(lengths), 3)]
        region.extent = width, height, depth
        region.whole = region.extent == self.extent
        region.within = self.view(mip=0).label if self.mips > 1 else self.label
        axes = zip(region.origin, region.extent, self.extent, (*self.facts.block, 1), strict=True)
        for first, length, edge, block in axes:
            if not first < first + length <= edge:
                raise UsageError(
                    f"{self.label} has size {self.size}, so {tuple(lengths)} texels at {tuple(start)} lie outside it."
                )
            if first % block or (length % block and first + length != edge):
                raise UsageError(
                    f"{self.label} is {self.facts}, with blocks of {self.facts.block} texels. A region must start at "
                    f"a block, and end at one or at the edge, which {tuple(lengths)} texels at {tuple(start)} don't."
                )
        return region

    def levels(self) -> list[Any]:
        return [self.view(mip=mip) for mip in range(self.mips)]

    def ranges(self, aspects: int) -> list[tuple[int, int]]:
        runs: list[tuple[int, int]] = self.backing.ranges(aspects, self.mip, self.mips, self.layer, self.layers)
        return runs

    def need(self, usage: str) -> None:
        """Raises unless the image and this view's format both have the usage."""
        support, bits = self.home.support, USAGES[usage]
        if not support.usage_of(self.facts) & bits:
            others = [formats.from_value(value) for value in self.backing.shape.formats]
            able = [other for other in others if other and support.usage_of(other) & self.backing.usage & bits]
            if able:
                raise UsageError(
                    f"{self.label} is {self.facts}, which has no {usage!r} use. Use .view(format='{able[0]}')."
                )
            raise UnsupportedError(f"{self.label} is {self.facts}, which has no {usage!r} use on this device.")
        if not self.backing.usage & bits:
            raise UsageError(f"{self.label} was made without {usage!r} usage. Add it to usage=.")
        if usage != "sampled" and self.swizzle_given and self.swizzle != "rgba":
            raise UsageError(f"{self.label} has the swizzle {self.swizzle!r}, which only sampling allows.")

    def vulkan_view(self, usage: int, kind: str) -> Handle:
        swizzle = self.swizzle if usage == SAMPLED else "rgba"
        if swizzle != "rgba" and "imageViewFormatSwizzle" not in self.home.context.features:
            raise UnsupportedError(f"{self.label} has the swizzle {swizzle!r}, and this device can't swizzle.")
        if self.facts.block != self.stored.block and self.mips * self.layers > 1:
            raise UsageError(
                f"A shader sees blocks one mip and one layer at a time. Pick them from {self.label} with view()."
            )
        channels = (0, 0, 0, 0) if swizzle == "rgba" else tuple(_SWIZZLES[letter] for letter in swizzle)
        aspects = self.aspects if usage & RENDER else self.aspect
        part = (aspects, self.mip, self.mips, self.layer, self.layers)
        return self.backing.view(ViewShape(KINDS[kind], self.facts.value, usage & self.backing.usage, channels, *part))

    def check_kind(self, kind: str) -> None:
        shape, problem = self.backing.shape, ""
        if dimensions_of(kind) != shape.dimensions:
            problem = f"the image is {shape.dimensions}D"
        elif kind.startswith("cube") and not shape.flags & IMAGE_CREATE["CUBE_COMPATIBLE"]:
            problem = "the image was made without cube=True"
        elif kind.startswith("cube") and (self.layers % 6 or (kind == "cube" and self.layers > 6)):
            problem = f"it has {self.layers} layers, and a cube has 6"
        elif kind in ("1d", "2d") and self.layers > 1:
            problem = f"it has {self.layers} layers. Pick one with layer="
        if problem:
            raise UsageError(f"{self.label} can't be viewed as {kind!r}: {problem}.")
        if kind == "cube_array" and "imageCubeArray" not in self.home.context.features:
            raise UnsupportedError("This device has no cube arrays.")

    def _derive(self, kind: type[T]) -> T:
        other = object.__new__(kind)
        vars(other).update(vars(self), name=None)
        return other

    def _mip_extent(self) -> Size:
        width, height, depth = mip_size(self.backing.shape.size, self.mip)
        if self.facts.block != self.stored.block:
            width, height = self.stored.blocks(width, height)
        return width, height, depth

    def _span(self, noun: str, index: Any, count: int) -> tuple[int, int]:
        """The first and the count that an int or a slice picks."""
        if index is None:
            return 0, count
        if not isinstance(index, slice):
            first = _position(noun, index, count)
            last = first + 1
        elif index.step is not None:
            raise UsageError(f"{noun}={shown(index)} has a step, but a view's {noun}s lie together.")
        else:
            first = 0 if index.start is None else _position(noun, index.start, count)
            last = count if index.stop is None else _position(noun, index.stop, count)
        if not 0 <= first < last <= count:
            nouns = f"{noun}s" if count > 1 else noun
            raise UsageError(f"{self.label} has {count} {nouns}, so {noun}={shown(index)} is out of range.")
        return first, last - first

    def _infer_kind(self, layers: int, sliced: bool) -> str:
        plain = f"{self.backing.shape.dimensions}d"
        if not sliced or plain == "3d":
            return plain
        if self.kind.startswith("cube") and not layers % 6:
            return "cube" if layers == 6 else "cube_array"
        return f"{plain}_array"

    def _view_format(self, format: FormatInfo) -> FormatInfo:
        if format.value not in self.backing.shape.formats:
            raise UsageError(
                f"{self.label} is {self.stored}, and can't be viewed as {format}. If the two are of one class, "
                f"make the image with view_formats=['{format}']."
            )
        return format

    def _swizzled(self, swizzle: Any) -> str:
        if not isinstance(swizzle, str):
            raise TypeError(f"swizzle is text such as 'bgr1', not {shown(swizzle)}.")
        if not re.fullmatch("[rgba01]{4}", swizzle):
            raise UsageError(f"swizzle={swizzle!r} must be four of r, g, b, a, 0 and 1, such as 'bgr1'.")
        return swizzle.translate(str.maketrans("rgba", self.swizzle))

    def __repr__(self) -> str:
        details = [f"{'×'.join(map(str, self.size))} {self.kind} {self.facts}"]
        details += [f"{count} {noun}" for noun in ("mips", "layers", "samples") if (count := getattr(self, noun)) > 1]
        if self.swizzle != "rgba":
            details.append(f"swizzle {self.swizzle}")
        if self.shut or self.backing.closed:
            details.append("closed")
        return f"<{type(self).__name__} {self.label.removeprefix('image ')}: {', '.join(details)}>"


class Image(View):
    """Texels on the GPU. Made by `Device.image`, `Device.load` and `Device.stream`."""

    def __init__(self, home: Home, backing: Backing, format: FormatInfo, kind: str, swizzle: str = "rgba") -> None:
        self.home, self.backing, self.name, self.kind, self.swizzle = home, backing, backing.name, kind, swizzle
        self.facts = self.stored = format
        self.file_swizzle = swizzle
        shape = backing.shape
        self.aspects, self.extent = shape.aspects, shape.size
        self.mip, self.mips, self.layer, self.layers = 0, shape.mips, 0, shape.layers

    @property
    def handle(self) -> int:
        """The VkImage."""
        self.ensure()
        self.home.settle(self.backing)
        return self.backing.handle

    def close(self) -> None:
        """Frees the memory once the GPU has finished with it, and closes its views."""
        self.backing.close()


class Region(Texels):
    """A box of texels, for copies, blits, clears, reads and writes. Made by `View.region`."""

    within: str

    @property
    def offset(self) -> tuple[int, ...]:
        return self.origin[: self.backing.shape.dimensions]

    @property
    def label(self) -> str:
        return f"{self.within} at {self.offset}, {'×'.join(map(str, self.size))}"

    def __repr__(self) -> str:
        return f"<Region {self.label} {self.facts}>"
