"""Makes images: from a size, in the shape of an array, or in the shape of a texture file."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int32_t, uint32_t
from cython.cimports.pumice.arguments import as_tuple, check_bool, check_int, check_name, check_sequence, choose
from cython.cimports.pumice.formats import for_array, info
from cython.cimports.pumice.resources.image import dimensions_of, is_cube, plain_kind, wrap_image
from cython.cimports.pumice.sync.support import highest_bit
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.backing import ImageShape, own_image
from cython.cimports.pumice.vulkan.format_support import ImageSupport

from pumice.arguments import check_flags
from pumice.arrays import Array
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import FormatInfo
from pumice.resources import conversions
from pumice.resources.image import Image
from pumice.resources.texels import KIND_NAMES, KINDS, Texels
from pumice.submission.submitter import Submitter
from pumice.vulkan.format_support import USAGES

if TYPE_CHECKING:
    from pumice.files import Texture

NO_KIND = cython.declare(int32_t, -1)
_STORED = cython.declare(dict, {np.dtype(np.float64): np.dtype(np.float32), np.dtype(bool): np.dtype(np.uint8)})
_defaults = cython.declare(dict, {})

cnp.import_array()


class ImageOptions:
    """The keyword arguments of `Device.image`, checked as far as they can be without its size and format."""

    kind: int  # a VkImageViewType, or NO_KIND
    mips: int | bool | None  # None is as many as the source has
    usage: int | None  # None is all that the device will give

    def __init__(
        self,
        kind: Any = None,
        mips: Any = None,
        layers: Any = 1,
        cube: Any = False,
        samples: Any = 1,
        view_formats: Any = (),
        usage: Any = None,
        shared: Any = False,
        name: Any = None,
    ) -> None:
        self.kind = NO_KIND if kind is None else choose("kind", kind, KINDS)
        if mips is not None:
            is_flag: cython.bint = type(mips) is not int and (type(mips) is bool or isinstance(mips, np.bool_))
            self.mips = bool(mips) if is_flag else cython.cast(object, check_int("mips", mips, 1))
        self.layers, self.samples = check_int("layers", layers, 1), check_int("samples", samples, 1, 64)
        self.cube, self.shared = check_bool("cube", cube) or is_cube(self.kind), check_bool("shared", shared)
        given: tuple[Any, ...] = as_tuple(view_formats)
        self.view_formats = tuple([info(format) for format in given]) if given else ()
        self.usage = None if usage is None else check_flags("usage", usage, USAGES)
        self.name = check_name(name)


def count_mips(mips: Any, longest_side: uint32_t) -> uint32_t:
    """True is the full chain."""
    return highest_bit(longest_side) + 1 if mips is True else mips or 1


def new_image(submitter: Submitter, size: Any, format: Any, options: ImageOptions, swizzle: str = "rgba") -> Image:
    """An image of zeros."""
    return _of_size(submitter, size, info("r8g8b8a8_unorm" if format is None else format), options, swizzle)


def scratch_image(submitter: Submitter, like: Texels, size: Any, format: FormatInfo, render: cython.bint) -> Image:
    """For a command's own use, with the layers and samples of another. Only traces and messages see its name."""
    options: ImageOptions = ImageOptions.__new__(ImageOptions)
    options.kind, options.layers, options.samples = NO_KIND, like.part.layers, like.backing.shape.samples
    options.view_formats, options.usage = (), USAGES["render" if render or options.samples > 1 else "transfer"]
    image: Image = _of_size(submitter, size, format, options, "rgba")
    image.backing.name = "scratch"
    return image


@cython.cfunc
def _of_size(submitter: Submitter, size: Any, format: FormatInfo, options: ImageOptions, swizzle: str) -> Image:
    sides = check_sequence("An image's size", size, 1, 3)
    extent = cython.declare(uint32_t[3], [1, 1, 1])
    for axis in range(len(sides)):
        extent[axis] = check_int("An image's size", sides[axis], 1)
    return _make(submitter, extent, len(sides), format, options, swizzle)


@cython.cfunc
def _make(
    submitter: Submitter,
    extent: cython.pointer[uint32_t],
    dimensions: cython.int,
    stored: FormatInfo,
    options: ImageOptions,
    swizzle: str,
) -> Image:
    submitter.context.ensure()
    size: tuple[int, ...] = (extent[0], extent[1], extent[2])
    layers: uint32_t = 6 if options.cube and options.layers == 1 else options.layers
    mips: uint32_t = count_mips(options.mips, max(extent[0], extent[1], extent[2]))
    _check_rules(options, size[:dimensions], extent, mips, layers)
    if options.samples > 1 and layers > 1 and "multisampleArrayImage" not in submitter.context.features:
        raise UnsupportedError("This device has no multisampled arrays.")

    support: ImageSupport = submitter.support.image(
        stored, options.view_formats, dimensions, options.cube, options.samples, options.usage
    )
    shape = ImageShape(
        stored,
        support.formats,
        dimensions,
        size,
        mips,
        layers,
        options.samples,
        stored.aspects,
        support.usage,
        support.flags,
    )
    _check_limits(submitter, shape, cython.address(support.limits), options.name)
    kind: int32_t = _kind(dimensions, options.cube, layers, False) if options.kind == NO_KIND else options.kind
    return wrap_image(submitter, own_image(submitter.allocator, shape, options.shared, options.name), kind, swizzle)


def image_for_array(submitter: Submitter, array: Array, format: Any, options: ImageOptions) -> Image:
    shape: tuple[int, ...] = array.shape
    layered: cython.bint
    dimensions: cython.int
    if options.kind == NO_KIND:
        dimensions = 1 if len(shape) == 1 else 2
        layered = dimensions == 2 and (len(shape) == 4 or options.cube or options.layers > 1)
    else:
        dimensions, layered = dimensions_of(options.kind), options.kind > vk.IMAGE_VIEW_TYPE_3D
    axes: cython.Py_ssize_t = dimensions + layered
    if not axes <= len(shape) <= axes + 1 or 0 in shape:
        wanted = "an image" if options.kind == NO_KIND else f"a {KIND_NAMES[options.kind]!r} image"
        raise UsageError(
            f"Can't make {wanted} from an array of shape {shape}. "
            "Give (H, W), (H, W, C) or (N, H, W, C), or say what it is with kind=."
        )
    channels = shape[axes] if len(shape) > axes else 1
    if channels > 4 and (format is None or not info(format).compression):
        raise UsageError(f"Can't make an image from an array of shape {shape}. {conversions.layout_advice(shape)}")
    layers: uint32_t = check_int("layers", shape[0], 1) if layered else 1
    if options.layers not in (1, layers) or (options.cube and layers % 6):
        wish = "a cube" if options.cube else f"layers={options.layers}"
        raise UsageError(f"The array has {layers} layers, which doesn't suit {wish}.")

    stored: FormatInfo = _default_format(array, channels) if format is None else info(format)
    extent = cython.declare(uint32_t[3], [1, 1, 1])
    blocks = cython.declare(uint32_t[3], [stored.block_width, stored.block_height, 1])
    for axis in range(dimensions):
        extent[axis] = check_int("An image's size", shape[axes - 1 - axis] * blocks[axis], 1)
    if options.kind == NO_KIND and layered and not options.cube:
        options.kind = vk.IMAGE_VIEW_TYPE_2D_ARRAY
    options.layers = layers
    return _make(submitter, extent, dimensions, stored, options, "rgba")


@cython.cfunc
def _default_format(array: Array, channels: cython.int) -> FormatInfo:
    key: cython.int = 5 * cnp.PyArray_TYPE(array) + channels  # a dtype is slow to hash
    found: FormatInfo | None = _defaults.get(key)
    if found is None:
        found = _defaults[key] = for_array(_STORED.get(array.dtype, array.dtype), 4 if channels == 3 else channels)
    return found


def image_for_texture(submitter: Submitter, texture: Texture, mips: uint32_t, options: ImageOptions) -> Image:
    options.kind = _kind(texture.dimensions, texture.cube, texture.layers, texture.array)
    options.mips, options.layers, options.cube = mips, texture.layers, texture.cube
    return new_image(submitter, texture.size[: texture.dimensions], texture.format.format, options, texture.swizzle)


@cython.cfunc
def _kind(dimensions: uint32_t, cube: cython.bint, layers: uint32_t, array: cython.bint) -> int32_t:
    """`array` makes it one even if it has a single element."""
    if cube:
        return vk.IMAGE_VIEW_TYPE_CUBE_ARRAY if array or layers > 6 else vk.IMAGE_VIEW_TYPE_CUBE
    return plain_kind(dimensions, array or layers > 1)


@cython.cfunc
def _check_rules(
    options: ImageOptions, sides: tuple[int, ...], extent: cython.pointer[uint32_t], mips: uint32_t, layers: uint32_t
) -> None:
    most_mips: uint32_t = count_mips(True, max(extent[0], extent[1], extent[2]))
    if mips > most_mips:
        raise UsageError(f"An image of size {sides} has {most_mips} mips at most, not {mips}.")
    if options.samples & (options.samples - 1):
        raise UsageError(f"samples must be a power of two, not {options.samples}.")
    if options.samples > 1 and (len(sides) != 2 or mips > 1 or options.cube):
        raise UsageError("A multisampled image is 2D, with one mip, and no cube.")
    if len(sides) == 3 and layers > 1:
        raise UsageError("A 3D image has no layers.")
    if options.cube and (len(sides) != 2 or extent[0] != extent[1]):
        raise UsageError(f"A cube's faces are square, not {sides}.")
    if options.cube and layers % 6:
        raise UsageError(f"A cube's layers count its faces, so they are a multiple of 6, not {layers}.")
    if options.kind == NO_KIND:
        return
    if dimensions_of(options.kind) != len(sides):
        raise UsageError(f"kind={KIND_NAMES[options.kind]!r} doesn't suit a size of {sides}.")
    if options.kind <= vk.IMAGE_VIEW_TYPE_2D and layers > 1:
        raise UsageError(f"kind={KIND_NAMES[options.kind]!r} has one layer, not {layers}.")
    if options.kind == vk.IMAGE_VIEW_TYPE_CUBE and layers > 6:
        raise UsageError(f"kind='cube' has 6 layers, not {layers}.")


@cython.cfunc
def _check_limits(
    submitter: Submitter, shape: ImageShape, limits: cython.pointer[vk.ImageFormatProperties], name: str | None
) -> None:
    most: vk.Extent3D = limits.maxExtent
    if shape.extent[0] > most.width or shape.extent[1] > most.height or shape.extent[2] > most.depth:
        largest = (most.width, most.height, most.depth)[: shape.dimensions]
        problem = f"can be {largest} at most, not {shape.size[: shape.dimensions]}"
    elif shape.layers > limits.maxArrayLayers:
        problem = f"has {limits.maxArrayLayers} layers at most, not {shape.layers}"
    elif shape.mips > limits.maxMipLevels:
        problem = f"has {limits.maxMipLevels} mips at most, not {shape.mips}"
    else:
        format: FormatInfo = shape.format
        first_mip: cython.double = (shape.extent[0] - 1) // format.block_width + 1
        first_mip *= (shape.extent[1] - 1) // format.block_height + 1
        first_mip *= cython.cast(cython.double, shape.extent[2]) * shape.layers * shape.samples * format.block_bytes
        submitter.allocator.check_size(first_mip, limits.maxResourceSize, name)
        return
    raise UnsupportedError(f"On this device, such an image of {shape.format} {problem}.")
