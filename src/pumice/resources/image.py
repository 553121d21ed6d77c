"""Images, and the views and regions that address their parts. An image is the view of all of itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

import cython
from cython import address, cast, pointer
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t
from cython.cimports.pumice.arguments import check_int, check_name, check_sequence, choose
from cython.cimports.pumice.formats import info
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.sync.records import Rectangle
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.structs import ViewShape

from pumice import formats
from pumice._flag_table import SWIZZLES
from pumice.arguments import Text
from pumice.errors import UnsupportedError, UsageError, shown
from pumice.formats import COLOR, DEPTH, STENCIL, FormatInfo
from pumice.resources.texels import KIND_NAMES, KINDS, Texels
from pumice.submission.submitter import Submitter
from pumice.vulkan import format_support
from pumice.vulkan.backing import Backing
from pumice.vulkan.context import Handle

ASPECTS = {"color": COLOR, "depth": DEPTH, "stencil": STENCIL}
RENDER = cython.declare(uint32_t, format_support.RENDER)
LARGEST = cython.declare(int64_t, 1 << 62)
_SWIZZLES = {"0": SWIZZLES["ZERO"], "1": SWIZZLES["ONE"]} | {letter: SWIZZLES[letter.upper()] for letter in "rgba"}
_USAGE_NAMES = {bits: name for name, bits in format_support.USAGES.items()}


class View(Texels):
    """Some mips, layers and aspects of an image. One view serves copies, blits, clears, attachments and bindings."""

    name: str | None
    kind_given: bool  # otherwise a binding may take it as the kind that its shader declares
    swizzle_given: bool  # otherwise it is the file's, which only sampling applies

    @property
    def handle(self) -> int:
        """The VkImageView."""
        self.check_open()
        usage: uint32_t = self.backing.usage & self.submitter.support.usage_of(self.format_info)
        if self.swizzle != "rgba":
            usage &= vk.IMAGE_USAGE_SAMPLED_BIT
        elif self.view_type == vk.IMAGE_VIEW_TYPE_3D:
            usage &= ~RENDER
        if self.flat:
            usage &= RENDER if self.backing.ledger.slices else 0
        if not usage:
            self.check_usage(vk.IMAGE_USAGE_SAMPLED_BIT)
        host_access.initialise(self.submitter, self.backing)
        return self.image_view(usage, self.view_type, self.part.mips).value

    def view(
        self,
        *,
        mip: SupportsIndex | slice | None = None,
        layer: SupportsIndex | slice | None = None,
        z: SupportsIndex | None = None,
        aspect: Text | None = None,
        kind: Text | None = None,
        format: Text | None = None,
        swizzle: Text | None = None,
        name: Text | None = None,
    ) -> View:
        """A part of this image or view, or all of it seen another way. `mip` and `layer` count from its own first.

        `z` picks a slice of a 3D image's first mip, as a 2D view that shaders can't bind.
        """
        self.check_open()
        view: View = self.derive()
        if mip is not None:
            self._select("mip", mip, address(view.part.mip), address(view.part.mips))
        if layer is not None:
            self._select("layer", layer, address(view.part.layer), address(view.part.layers))
            view.view_type, view.kind_given = self._kind_for(view.part.layers, type(layer) is slice), False
        if z is not None:
            view._pick_slice(z)
        if aspect is not None:
            view.part.aspects = choose("aspect", aspect, ASPECTS)
            if not view.part.aspects & self.part.aspects:
                raise UsageError(f"{self.label()} is {self.format_info}, which has no {aspect} aspect.")
        if format is not None:
            view.format_info = info(format)
            if view.format_info.value not in self.backing.shape.formats:
                raise UsageError(
                    f"{self.label()} is {self.backing.shape.format}, and can't be viewed as {view.format_info}. If the "
                    f"two are of one class, make the image with view_formats=['{view.format_info}']."
                )
        if swizzle is not None:
            view.swizzle, view.swizzle_given = _swizzled(self.swizzle, swizzle), True
        if kind is not None:
            view.view_type, view.kind_given = choose("kind", kind, KINDS), True
        if name is not None:
            view.name = check_name(name)
        view.measure()
        view.check_kind(view.view_type)
        return view

    def region(self, offset: Sequence[int], size: Sequence[int]) -> Region:
        """A box of the first mip's texels, in every layer. `offset` and `size` are (x, y, z), or shorter."""
        self.check_open()
        start, lengths = check_sequence("offset", offset, 1, 3), check_sequence("size", size, 1, 3)
        region: Region = Region.__new__(Region)
        region.copy_from(self)
        region.part.mips = 1
        if is_cube(self.view_type):
            region.view_type = vk.IMAGE_VIEW_TYPE_2D_ARRAY
        if self.part.mips == 1 and type(self) is View:
            region.view_name = self.name
        blocks = cython.declare(uint32_t[3], [self.format_info.block_width, self.format_info.block_height, 1])
        axis: cython.Py_ssize_t
        for axis in range(3):
            edge: int64_t = self.extent[axis]
            first: int64_t = check_int("offset", start[axis]) if axis < len(start) else 0
            length: int64_t = check_int("size", lengths[axis], 1) if axis < len(lengths) else edge - first
            if not first < first + length <= edge:
                raise UsageError(f"{self.label()} has size {self.size}, so {lengths} texels at {start} lie outside it.")
            if blocks[axis] > 1 and (first % blocks[axis] or (length % blocks[axis] and first + length != edge)):
                raise UsageError(
                    f"{self.label()} is {self.format_info}, with blocks of {self.format_info.block} texels. A "
                    f"region must start at a block, and end at one or at the edge, which {lengths} texels at {start} "
                    "don't."
                )
            region.origin[axis], region.extent[axis] = self.origin[axis] + first, length
            region.whole &= length == edge
        return region

    def __repr__(self) -> str:
        details = [f"{'×'.join(map(str, self.size))} {self.kind} {self.format_info}"]
        details += [f"{count} {noun}" for noun in ("mips", "layers", "samples") if (count := getattr(self, noun)) > 1]
        if self.swizzle != "rgba":
            details.append(f"swizzle {self.swizzle}")
        if self.closed or self.backing.closed:
            details.append("closed")
        return f"<{type(self).__name__} {self.label().removeprefix('image ')}: {', '.join(details)}>"

    def label(self) -> str:
        return f'"{self.name}"' if self.name else self.describe()

    def check_usage(self, usage: uint32_t) -> cython.int:
        """Raises unless the image and this view's format both have the usage."""
        support = self.submitter.support
        if self.flat and usage != RENDER:
            raise UsageError(f"{self.label()} is a slice, which shaders can't bind. Bind its 3D image.")
        if not support.usage_of(self.format_info) & usage:
            lack = f"{self.label()} is {self.format_info}, which has no {_USAGE_NAMES[usage]!r} use"
            others = [formats.from_value(value) for value in self.backing.shape.formats]
            if not (
                able := [other for other in others if other and support.usage_of(other) & self.backing.usage & usage]
            ):
                raise UnsupportedError(f"{lack} on this device.")
            encode = ", and have the shader encode sRGB, since that view stores numbers as they are"
            raise UsageError(f"{lack}. Use .view(format='{able[0]}'){encode * (self.format_info.numeric == 'srgb')}.")
        if not self.backing.usage & usage:
            shape = self.backing.shape  # this raises if the device couldn't have given it
            support.image(shape.format, (self.format_info,), shape.dimensions, False, shape.samples, usage)
            raise UsageError(f"{self.label()} was made without {_USAGE_NAMES[usage]!r} usage. Add it to usage=.")
        if self.swizzle_given and usage != vk.IMAGE_USAGE_SAMPLED_BIT and self.swizzle != "rgba":
            raise UsageError(f"{self.label()} has the swizzle {self.swizzle!r}, which only sampling allows.")
        return 0

    def check_kind(self, kind: int32_t) -> cython.int:
        layers: uint32_t = self.part.layers
        if dimensions_of(kind) != self.dimensions():
            problem = "it is a slice" if self.flat else f"the image is {self.backing.shape.dimensions}D"
        elif is_cube(kind) and not self.backing.shape.flags & vk.IMAGE_CREATE_CUBE_COMPATIBLE_BIT:
            problem = "the image was made without cube=True"
        elif is_cube(kind) and (layers % 6 or (kind == vk.IMAGE_VIEW_TYPE_CUBE and layers > 6)):
            problem = f"it has {layers} layers, and a cube has 6"
        elif kind <= vk.IMAGE_VIEW_TYPE_2D and layers > 1:
            problem = f"it has {layers} layers. Pick one with layer="
        elif kind == vk.IMAGE_VIEW_TYPE_CUBE_ARRAY and "imageCubeArray" not in self.backing.context.features:
            raise UnsupportedError("This device has no cube arrays.")
        else:
            return 0
        raise UsageError(f"{self.label()} can't be viewed as {KIND_NAMES[kind]!r}: {problem}.")

    def image_view(self, usage: uint32_t, kind: int32_t, mips: uint32_t) -> Handle:
        """A VkImageView of its first mips."""
        shape = cython.declare(ViewShape)
        shape.view_type, shape.format, shape.usage = kind, self.format_info.value, usage & self.backing.usage
        shape.range = cast(pointer[vk.ImageSubresourceRange], address(self.part))[0]
        shape.range.levelCount = mips
        shape.range.baseArrayLayer += self.origin[2]  # a 2D view of a volume takes its slices for layers
        if not usage & RENDER and self.part.aspects & vk.IMAGE_ASPECT_DEPTH_BIT:
            shape.range.aspectMask = vk.IMAGE_ASPECT_DEPTH_BIT
        swizzled: cython.bint = usage == vk.IMAGE_USAGE_SAMPLED_BIT and self.swizzle != "rgba"
        if swizzled and "imageViewFormatSwizzle" not in self.backing.context.features:
            raise UnsupportedError(f"{self.label()} has the swizzle {self.swizzle!r}, and this device can't swizzle.")
        for channel in range(4):
            shape.swizzle[channel] = _SWIZZLES[self.swizzle[channel : channel + 1]] if swizzled else 0
        if self.format_info.block_width != self.backing.shape.format.block_width and mips * self.part.layers > 1:
            raise UsageError(
                f"A shader sees blocks one mip and one layer at a time. Pick them from {self.label()} with view()."
            )
        return self.backing.view(address(shape))

    def derive(self) -> View:
        view: View = View.__new__(View)
        view.copy_from(self)
        view.kind_given, view.swizzle_given = self.kind_given, self.swizzle_given
        return view

    def at_mip(self, mip: uint32_t) -> View:
        view: View = self.derive()
        view.part.mip, view.part.mips = self.part.mip + mip, 1
        view.measure()
        return view

    def measure(self) -> None:
        """Sets the extent from the mip and the format."""
        stored: FormatInfo = self.backing.shape.format
        for axis in range(2 if self.flat else 3):
            self.extent[axis] = max(1, self.backing.shape.extent[axis] >> self.part.mip)
        if stored.block_width != self.format_info.block_width:
            self.extent[0] = (self.extent[0] + stored.block_width - 1) // stored.block_width
            self.extent[1] = (self.extent[1] + stored.block_height - 1) // stored.block_height

    def _select(self, noun: str, index: Any, first: pointer[uint32_t], count: pointer[uint32_t]) -> cython.int:
        """Narrows a first and a count to what an int or a slice picks."""
        begin: int64_t
        end: int64_t
        if type(index) is not slice:
            begin = _position(noun, index, count[0])
            end = begin + 1
        elif index.step is not None:
            raise UsageError(f"{noun}={shown(index)} has a step, but a view's {noun}s lie together.")
        else:
            begin = 0 if index.start is None else _position(noun, index.start, count[0])
            end = count[0] if index.stop is None else _position(noun, index.stop, count[0])
        if not 0 <= begin < end <= count[0]:
            nouns = f"{noun}s" if count[0] > 1 else noun
            raise UsageError(f"{self.label()} has {count[0]} {nouns}, so {noun}={shown(index)} is out of range.")
        first[0], count[0] = first[0] + begin, end - begin
        return 0

    def _pick_slice(self, z: Any) -> None:
        if self.dimensions() != 3:
            raise UsageError(f"{self.label()} is not 3D, so it has no z. Pick a layer with layer=.")
        self.measure()
        depth: int64_t = self.extent[2]
        if not 0 <= (position := _position("z", z, depth)) < depth:
            raise UsageError(f"{self.label()} has a depth of {depth}, so z={shown(z)} is out of range.")
        self.origin[2], self.extent[2], self.part.mips, self.flat, self.whole = position, 1, 1, True, depth == 1
        self.view_type, self.kind_given = vk.IMAGE_VIEW_TYPE_2D, False

    def _kind_for(self, layers: uint32_t, sliced: cython.bint) -> int32_t:
        if sliced and is_cube(self.view_type) and not layers % 6:
            return vk.IMAGE_VIEW_TYPE_CUBE if layers == 6 else vk.IMAGE_VIEW_TYPE_CUBE_ARRAY
        return plain_kind(self.dimensions(), sliced)


class Image(View):
    """Texels on the GPU. Made by `Device.image`, `Device.load` and `Device.stream`."""

    @property
    def handle(self) -> int:
        """The VkImage."""
        self.check_open()
        host_access.initialise(self.submitter, self.backing)
        return int(self.backing.ledger.handle)

    def close(self) -> None:
        """Frees the memory once the GPU has finished with it, and closes its views."""
        self.backing.close()

    def label(self) -> str:
        return self.backing.label


class Region(Texels):
    """A box of texels, for copies, blits, clears, reads and writes. Made by `View.region`."""

    view_name: str | None

    @property
    def offset(self) -> tuple[int, ...]:
        """Where it starts in its mip, with as many numbers as `size`."""
        return (self.origin[0], self.origin[1], self.origin[2])[: self.dimensions()]

    def __repr__(self) -> str:
        return f"<Region {self.label()} {self.format_info}>"

    def label(self) -> str:
        within = f'"{self.view_name}"' if self.view_name else self.describe()
        return f"{within} at {self.offset}, {'×'.join(map(str, self.size))}"


def wrap_image(submitter: Submitter, backing: Backing, kind: int32_t, swizzle: str) -> Image:
    image: Image = Image.__new__(Image)
    shape = backing.shape
    image.submitter, image.backing, image.format_info, image.name = submitter, backing, shape.format, backing.name
    image.part = Rectangle(aspects=shape.aspects, mip=0, mips=shape.mips, layer=0, layers=shape.layers)
    image.extent, image.view_type, image.whole = shape.extent, kind, True
    image.swizzle = image.file_swizzle = swizzle
    return image


def dimensions_of(kind: int32_t) -> uint32_t:
    if kind == vk.IMAGE_VIEW_TYPE_3D:
        return 3
    return 1 if kind in (vk.IMAGE_VIEW_TYPE_1D, vk.IMAGE_VIEW_TYPE_1D_ARRAY) else 2


def plain_kind(dimensions: uint32_t, array: cython.bint) -> int32_t:
    """The VkImageViewType of an image that is no cube."""
    return (vk.IMAGE_VIEW_TYPE_1D_ARRAY if array and dimensions < 3 else vk.IMAGE_VIEW_TYPE_1D) + dimensions - 1


def is_cube(kind: int32_t) -> cython.bint:
    return kind in (vk.IMAGE_VIEW_TYPE_CUBE, vk.IMAGE_VIEW_TYPE_CUBE_ARRAY)


@cython.cfunc
def _position(noun: str, index: Any, count: int64_t) -> int64_t:
    """A negative index counts from the end."""
    position: int64_t = check_int(noun, index, -LARGEST, LARGEST)
    return position + count if position < 0 else position


@cython.cfunc
def _swizzled(before: str, swizzle: Any) -> str:
    if not isinstance(swizzle, str):
        raise TypeError(f"swizzle is text such as 'bgr1', not {shown(swizzle)}.")
    letters: str = str.__str__(swizzle)
    if len(letters) != 4 or letters.strip("rgba01"):
        raise UsageError(f"swizzle={shown(letters)} must be four of r, g, b, a, 0 and 1, such as 'bgr1'.")
    return letters if before == "rgba" else letters.translate(str.maketrans("rgba", before))
