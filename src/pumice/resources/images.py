"""Makes images: from a size, from an array, or in the shape of a texture file."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pumice import formats
from pumice.arguments import as_list, check_bool, check_flags, check_int, check_name, check_sequence
from pumice.arrays import Array, as_array, is_raw
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.formats import FormatInfo
from pumice.resources.home import Home
from pumice.resources.image import KINDS, Image, dimensions_of
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL
from pumice.vulkan.backing import ImageShape, own_image
from pumice.vulkan.format_support import USAGES, Wish

if TYPE_CHECKING:
    from pumice.files import Texture


def aspects_of(format: FormatInfo) -> int:
    if format.is_color:
        return COLOR
    return (DEPTH if format.has_depth else 0) | (STENCIL if format.has_stencil else 0)


def mip_count(mips: Any, size: tuple[int, ...]) -> int:
    """True is the full chain, and False one mip."""
    if isinstance(mips, bool | np.bool_):
        return formats.full_mips(size) if mips else 1
    return check_int("mips", mips, 1)


def new_image(
    home: Home,
    size: Any,
    format: Any,
    *,
    kind: Any = None,
    mips: Any = 1,
    layers: Any = 1,
    cube: Any = False,
    samples: Any = 1,
    view_formats: Any = (),
    usage: Any = None,
    shared: Any = False,
    name: Any = None,
    swizzle: str = "rgba",
) -> Image:
    """An image of zeros."""
    home.context.ensure()
    sides = [check_int("An image's size", side, 1) for side in check_sequence("An image's size", size, 1, 3)]
    facts = formats.info("r8g8b8a8_unorm" if format is None else format)
    layers, samples, name = check_int("layers", layers, 1), check_int("samples", samples, 1, 64), check_name(name)
    if kind is not None:
        choose("kind", kind, KINDS)
    cube = check_bool("cube", cube) or kind in ("cube", "cube_array")
    layers = 6 if cube and layers == 1 else layers
    width, height, depth = sides + [1] * (3 - len(sides))
    mips = mip_count(mips, (width, height, depth))

    _check_rules(tuple(sides), kind, mips, layers, cube, samples)
    if samples > 1 and layers > 1 and "multisampleArrayImage" not in home.context.features:
        raise UnsupportedError("This device has no multisampled arrays.")

    others = tuple(map(formats.info, as_list(view_formats)))
    bits = None if usage is None else check_flags("usage", usage, USAGES)
    offer = home.support.offer(Wish(facts, others, len(sides), cube, samples, bits))
    limits = offer.limits
    largest = tuple(limits["maxExtent"].values())[: len(sides)]
    if any(side > most for side, most in zip(sides, largest, strict=True)):
        raise UnsupportedError(
            f"On this device, such an image of {facts} can be {largest} at most, not {tuple(sides)}."
        )
    for noun, count, most in (("layers", layers, limits["maxArrayLayers"]), ("mips", mips, limits["maxMipLevels"])):
        if count > most:
            raise UnsupportedError(f"On this device, such an image of {facts} has {most} {noun} at most, not {count}.")
    columns, rows = facts.blocks(width, height)
    first_mip_bytes = columns * rows * depth * layers * samples * facts.block_bytes
    home.allocator.check_size(first_mip_bytes, limits["maxResourceSize"], name)

    shape = ImageShape(
        offer.formats,
        len(sides),
        (width, height, depth),
        mips,
        layers,
        samples,
        aspects_of(facts),
        offer.usage,
        offer.flags,
    )
    if kind is None:
        kind = _kind(len(sides), cube, layers)
    return Image(home, own_image(home.allocator, shape, check_bool("shared", shared), name), facts, kind, swizzle)


def _kind(dimensions: int, cube: bool, layers: int, array: bool = False) -> str:
    """`array` makes it one even if it has a single element."""
    kind, per_element = ("cube", 6) if cube else (f"{dimensions}d", 1)
    return f"{kind}_array" if (array or layers > per_element) and kind != "3d" else kind


@lru_cache(256)  # programs make many images alike
def _check_rules(sides: tuple[int, ...], kind: str | None, mips: int, layers: int, cube: bool, samples: int) -> None:
    most_mips = formats.full_mips(sides)
    for broken, rule in (
        (mips > most_mips, f"An image of size {sides} has {most_mips} mips at most, not {mips}"),
        (samples & (samples - 1), f"samples must be a power of two, not {samples}"),
        (
            samples > 1 and (len(sides) != 2 or mips > 1 or cube),
            "A multisampled image is 2D, with one mip, and no cube",
        ),
        (len(sides) == 3 and layers > 1, "A 3D image has no layers"),
        (cube and (len(sides) != 2 or sides[0] != sides[1]), f"A cube's faces are square, not {sides}"),
        (cube and layers % 6, f"A cube's layers count its faces, so they are a multiple of 6, not {layers}"),
        (kind and dimensions_of(kind) != len(sides), f"kind={kind!r} doesn't suit a size of {sides}"),
        (kind in ("1d", "2d") and layers > 1, f"kind={kind!r} has one layer, not {layers}"),
        (kind == "cube" and layers > 6, f"kind='cube' has 6 layers, not {layers}"),
    ):
        if broken:
            raise UsageError(f"{rule}.")


def image_for_array(home: Home, data: Any, format: Any, **options: Any) -> tuple[Image, Array]:
    """An image in the shape of an array, and the texels to write to it."""
    if is_raw(data):
        raise UsageError("Plain bytes have no shape. Make the image from a size, then write them to it.")
    array = as_array(data)
    kind, cube = options.pop("kind", None), check_bool("cube", options.get("cube", False))
    given = check_int("layers", options.pop("layers", 1), 1)
    if kind is None:
        layered = array.ndim == 4 or cube or given > 1
        dimensions, axes = (1, 1) if array.ndim == 1 else (2, 2 + layered)
    else:
        choose("kind", kind, KINDS)
        dimensions = dimensions_of(kind)
        layered = kind not in ("1d", "2d", "3d")
        axes = dimensions + layered
    if array.ndim not in (axes, axes + 1) or not array.size:
        wanted = f"{kind!r} image" if kind else "image"
        raise UsageError(
            f"An array of shape {array.shape} is no {wanted}. "
            "Give (H, W), (H, W, C) or (N, H, W, C), or say what it is with kind=."
        )
    channels = array.shape[axes] if array.ndim > axes else 1
    layers = array.shape[0] if layered else 1
    if given not in (1, layers) or (cube and layers % 6):
        raise UsageError(
            f"The array has {layers} layers, which doesn't suit {'a cube' if cube else f'layers={given}'}."
        )
    facts = formats.for_array(array.dtype, 4 if channels == 3 else channels) if format is None else formats.info(format)
    size = [side * block for side, block in zip(reversed(array.shape[layered:axes]), (*facts.block, 1), strict=False)]
    if kind is None and layered and not cube:
        kind = "2d_array"
    image = new_image(home, size, facts.format, kind=kind, layers=layers, **options)
    return image, image.fitted(array)


def image_for_texture(home: Home, texture: Texture, mips: int, **options: Any) -> Image:
    return new_image(
        home,
        texture.size[: texture.dimensions],
        texture.format.format,
        kind=_kind(texture.dimensions, texture.cube, texture.layers, texture.array),
        mips=mips,
        layers=texture.layers,
        swizzle=texture.swizzle,
        **options,
    )
