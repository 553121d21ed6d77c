"""Blits and resolves. What Vulkan can't do directly, such as a view of another format, goes through scratch."""

from __future__ import annotations

import struct
from typing import Any

import cython
from cython import cast
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.pumice.arguments import choose
from cython.cimports.pumice.commands.compute import dispatch
from cython.cimports.pumice.commands.render.attachments import Attachments
from cython.cimports.pumice.commands.transfer.copies import copy_image
from cython.cimports.pumice.commands.transfer.regions import check_pairs, first_mip, merge_pairs
from cython.cimports.pumice.resources.image import View
from cython.cimports.pumice.resources.image_io import check_single_sampled
from cython.cimports.pumice.resources.texels import Texels
from cython.cimports.pumice.vulkan import ops, transfers, vk
from cython.cimports.pumice.vulkan.format_support import FormatSupport

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError
from pumice.resources.sampler import FILTERS
from pumice.vulkan.format_support import RENDER

FLIPS = {"": 0, "x": ops.FLIP_X, "y": ops.FLIP_Y} | dict.fromkeys(["xy", "yx"], ops.FLIP_X | ops.FLIP_Y)
_BAND = 1 << 25  # bytes that every device can bind, and cover in one dispatch


def blit(recorder: Recorder, src: Any, dst: Any, filter: Any, flip: Any) -> None:
    recorder.check_queue("graphics", "blit")
    linear: cython.bint = choose("filter", filter, FILTERS) != 0
    axes: cython.int = choose("flip", flip, FLIPS)
    parts = check_pairs(recorder, src, dst, False)
    for index in range(0, len(parts), 2):
        _blit(recorder, cast(Texels, parts[index]), cast(Texels, parts[index + 1]), linear, axes)
    merge_pairs(recorder, parts)


@cython.cfunc
def _blit(recorder: Recorder, source: Texels, target: Texels, linear: cython.bint, flip: cython.int) -> None:
    check_single_sampled(source)
    check_single_sampled(target)
    if source.part.layers != target.part.layers:
        raise UsageError(
            f"A blit takes equal numbers of layers, but it goes {_route(source, target)}. Pick layers with view()."
        )
    # Whether a grey file is stored in one channel or in four depends on the device, so a blit shows it as sampled.
    swizzled = (
        source.file_swizzle != "rgba" and target.file_swizzle == "rgba" and len(target.format_info.components) > 2
    )
    scales: cython.bint = not source.has_size_of(target)
    if source.format_info is target.format_info and not (scales or flip or swizzled):
        copy_image(recorder, source, target)
        return
    _check_formats(recorder.submitter.support, source, target, linear and scales)
    if source.backing.shape.dimensions == 1:
        flip &= ~ops.FLIP_Y

    aspects: uint32_t = source.part.aspects & target.part.aspects
    if flip and linear and scales and recorder.context.faults.filters_past_flipped_edges:
        upright: Texels = recorder.builtins.image_like(target, aspects)
        _blit(recorder, source, upright, True, 0)
        _blit(recorder, upright, target, False, flip)
        return
    numeric = source.format_info.numeric if source.format_info.is_integer else "sfloat"
    wide: Texels = recorder.builtins.image_like(target, aspects, f"r32g32b32a32_{numeric}") if swizzled else target
    readable, writable = _readable(recorder, source, wide), _writable(recorder, source, wide)
    transfers.blit(
        recorder.stream, first_mip(readable, aspects), first_mip(writable, aspects), linear and scales, flip, "blit"
    )
    if writable is not wide:
        copy_image(recorder, writable, wide)
    if swizzled:
        _swizzle(recorder, wide, source.file_swizzle)
        _blit(recorder, wide, target, False, 0)


@cython.cfunc
def _check_formats(support: FormatSupport, source: Texels, target: Texels, linear: cython.bint) -> None:
    src, dst = source.format_info, target.format_info
    if not source.part.aspects & target.part.aspects or (not src.is_color and src is not dst):
        raise UsageError(f"Depth and stencil blit only to the same format and aspect, not {_route(source, target)}.")
    if (src.is_integer or dst.is_integer) and src.numeric != dst.numeric:
        raise UsageError(f"Integers blit only to integers of the same sign, not {_route(source, target)}.")
    if linear and (src.is_integer or not src.is_color):
        raise UsageError(f"{src} can't be filtered. Blit it with filter='nearest'.")
    if not support.has(src, vk.FORMAT_FEATURE_2_BLIT_SRC_BIT):
        raise UnsupportedError(f"This device can't blit from {src}, so not {_route(source, target)}.")
    if not support.has(dst, vk.FORMAT_FEATURE_2_BLIT_DST_BIT):
        raise UnsupportedError(f"This device can't blit to {dst}, so not {_route(source, target)}.")
    if linear and not support.has(src, vk.FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT):
        raise UnsupportedError(f"This device can't filter {src}. Blit it with filter='nearest'.")


def resolve(recorder: Recorder, src: Any, dst: Any) -> None:
    recorder.check_queue("graphics", "resolve")
    parts = check_pairs(recorder, src, dst, False)
    for index in range(0, len(parts), 2):
        source, target = cast(Texels, parts[index]), cast(Texels, parts[index + 1])
        if source.backing.shape.samples == 1 or target.backing.shape.samples > 1:
            raise UsageError(f"A resolve goes from many samples to one, not {_route(source, target)}.")
        if source.format_info is not target.format_info or not source.has_size_of(target) or target.dimensions() != 2:
            raise UsageError(f"A resolve keeps the format, size and layers, but it goes {_route(source, target)}.")
        if not source.part.aspects & target.part.aspects:
            raise UsageError(f"A resolve keeps the aspect, but it goes {_route(source, target)}.")
        if not recorder.submitter.support.usage_of(target.format_info) & RENDER:
            raise UnsupportedError(f"This device can't resolve {target.format_info}.")
        if source.format_info.is_color and not source.format_info.is_integer:
            _resolve_color(recorder, source, target)
        else:
            _resolve_in_pass(recorder, source, target)
    merge_pairs(recorder, parts)


@cython.cfunc
def _resolve_color(recorder: Recorder, source: Texels, target: Texels) -> None:
    aspects: uint32_t = source.part.aspects
    writable = recorder.builtins.image_like(target, aspects) if target.flat else _writable(recorder, source, target)
    transfers.resolve(
        recorder.stream, first_mip(_readable(recorder, source, writable), aspects), first_mip(writable, aspects)
    )
    if writable is not target:
        copy_image(recorder, writable, target)


@cython.cfunc
def _resolve_in_pass(recorder: Recorder, source: Texels, target: Texels) -> None:
    """Only a pass resolves depth, or on Metal integers. It takes all the texels and aspects of its attachments."""
    aspects: uint32_t = source.part.aspects & target.part.aspects
    readable: View = _attachment(recorder, source, False)
    writable: View = _attachment(recorder, target, aspects != target.backing.shape.aspects)
    if readable.backing is not source.backing:
        copy_image(recorder, source, readable)
    attachments = Attachments(recorder.submitter, None)
    attachments.command = "resolve"
    if source.format_info.is_color:
        attachments.attach(readable, None, None, None, None, writable)
    else:
        attachments.attach(None, readable, None, None, None, None)
        attachments.resolve_depth(writable)
    attachments.begin(recorder.stream)
    attachments.end()
    if writable.backing is not target.backing:
        writable.part.aspects = aspects
        copy_image(recorder, writable, target)


@cython.cfunc
def _attachment(recorder: Recorder, texels: Texels, apart: cython.bint) -> View:
    """A view of every aspect: of those texels if a pass can take them, and otherwise of scratch."""
    aspects: uint32_t = texels.backing.shape.aspects
    first: cython.bint = not (texels.part.mip or texels.part.layer or texels.flat)  # lavapipe resolves no others
    if apart or not (first and isinstance(texels, View) and texels.backing.usage & RENDER):
        return recorder.builtins.image_like(texels, aspects, None, None, True)
    view: View = cast(View, texels).derive()
    view.part.aspects, view.swizzle_given = aspects, False
    return view


@cython.cfunc
def _readable(recorder: Recorder, source: Texels, target: Texels) -> Texels:
    """The source, or a copy of it that Vulkan can read as it is."""
    # Within one subresource, a filter could reach texels that the blit is writing.
    within: cython.bint = source.backing is target.backing and source.box().shares_subresource(target.box())
    # Vulkan blits between a volume and layer 0 alone, and lavapipe takes a flat source to slice 0 whatever is asked.
    into_volume: cython.bint = source.dimensions() < target.backing.shape.dimensions == 3
    if source.format_info is source.backing.shape.format and not (within or into_volume):
        return source
    size = (source.extent[0], source.extent[1], 1) if into_volume else None
    scratch = recorder.builtins.image_like(source, source.part.aspects & target.part.aspects, None, size)
    copy_image(recorder, source, scratch)
    return scratch


@cython.cfunc
def _writable(recorder: Recorder, source: Texels, target: Texels) -> Texels:
    """The target, or an image that Vulkan can write as it is, to copy from afterwards."""
    aspects: uint32_t = source.part.aspects & target.part.aspects
    # Lavapipe blits depth and stencil together, when it is asked for one.
    direct: cython.bint = target.format_info is target.backing.shape.format and aspects == target.backing.shape.aspects
    if source.extent[2] > 1 and target.backing.shape.dimensions < 3:  # Vulkan would take its slices for layers
        return recorder.builtins.image_like(target, aspects, None, (target.extent[0], target.extent[1], 1))
    if direct and not (source.backing.shape.dimensions == 3 and target.part.layer):
        return target
    return recorder.builtins.image_like(target, aspects)


@cython.cfunc
def _swizzle(recorder: Recorder, image: Texels, swizzle: str) -> None:
    """Rearranges the channels of an image that has four of 32 bits."""
    texels, pipeline = recorder.builtins.buffer(image.box().nbytes()), recorder.builtins.compute("swizzle")
    push = struct.pack("4I" + ("I" if image.format_info.is_integer else "f"), *map("rgba01".index, swizzle), 1)
    transfers.copy_texels(recorder.stream, image.box(), texels.box(), False, "blit")
    for start in range(0, texels.size, _BAND):
        band = texels.part(start, min(_BAND, texels.size - start))
        dispatch(recorder, pipeline.bind(Texels=band), None, band.size // 16, push)
    transfers.copy_texels(recorder.stream, image.box(), texels.box(), True, "blit")


@cython.cfunc
def _route(source: Texels, target: Texels) -> str:
    return f"from {source!r} to {target!r}"
