"""Blits and resolves. What Vulkan can't do directly, such as a view of another format, goes through scratch."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from pumice.commands.recorder import Recorder
from pumice.commands.transfer.copies import copy_image, copy_packed
from pumice.commands.transfer.regions import each_pair, share_a_subresource
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.resources.sampler import FILTERS
from pumice.resources.texels import Texels
from pumice.sync.resource_state import COLOR
from pumice.vulkan import transfers
from pumice.vulkan.format_support import FormatSupport
from pumice.vulkan.transfers import Box

FLIPS = {"": "", "x": "x", "y": "y", "xy": "xy", "yx": "xy"}
_BAND = 1 << 25  # bytes that every device can bind, and cover in one dispatch


class _Route(NamedTuple):
    """Words for a message, which cost nothing until one is raised."""

    source: Texels
    target: Texels

    def __str__(self) -> str:
        return f"from {self.source!r} to {self.target!r}"


def blit(recorder: Recorder, src: Any, dst: Any, filter: Any, flip: Any) -> None:
    recorder.ready()
    recorder.need("graphics", "blit")
    linear, axes = bool(choose("filter", filter, FILTERS)), choose("flip", flip, FLIPS)
    each_pair(recorder, src, dst, False, lambda source, target: _blit(recorder, source, target, linear, axes))


def _blit(recorder: Recorder, source: Texels, target: Texels, linear: bool, flip: str) -> None:
    source.ensure_single_sampled()
    target.ensure_single_sampled()
    route = _Route(source, target)
    if source.layers != target.layers:
        raise UsageError(f"A blit takes equal numbers of layers, but it goes {route}. Pick layers with view().")
    # Whether a grey file is stored in one channel or in four depends on the device, so a blit shows it as sampled.
    swizzled = source.file_swizzle != "rgba" and target.file_swizzle == "rgba" and len(target.facts.components) > 2
    if source.facts is target.facts and source.extent == target.extent and not (flip or swizzled):
        copy_image(recorder, source, target)
        return
    linear = linear and source.extent != target.extent
    _check_formats(recorder.home.support, route, linear)
    if len(source.size) == 1:
        flip = flip.replace("y", "")
    numeric = source.facts.numeric if source.facts.is_integer else "sfloat"
    landing = recorder.shop.image_like(target, COLOR, format=f"r32g32b32a32_{numeric}") if swizzled else target
    _natively(recorder, source, landing, lambda src, dst: transfers.blit(recorder.stream, src, dst, linear, flip))
    if swizzled:
        _swizzle(recorder, landing, source.file_swizzle)
        _blit(recorder, landing, target, False, "")


def _check_formats(support: FormatSupport, route: _Route, linear: bool) -> None:
    src, dst = route.source.facts, route.target.facts
    if not route.source.aspects & route.target.aspects or (not src.is_color and src is not dst):
        raise UsageError(f"Depth and stencil blit only to the same format and aspect, not {route}.")
    if (src.is_integer or dst.is_integer) and src.numeric != dst.numeric:
        raise UsageError(f"Integers blit only to integers of the same sign, not {route}.")
    if linear and (src.is_integer or not src.is_color):
        raise UsageError(f"{src} can't be filtered. Blit it with filter='nearest'.")
    for format, use, direction in ((src, "blit_src", "from"), (dst, "blit_dst", "to")):
        if not support.allows(format, use):
            raise UnsupportedError(f"This device can't blit {direction} {format}, so not {route}.")
    if linear and not support.allows(src, "filter"):
        raise UnsupportedError(f"This device can't filter {src}. Blit it with filter='nearest'.")


def resolve(recorder: Recorder, src: Any, dst: Any) -> None:
    def record(source: Texels, target: Texels) -> None:
        route = _Route(source, target)
        if source.samples == 1 or target.samples > 1:
            raise UsageError(f"A resolve goes from many samples to one, not {route}.")
        if source.aspects != COLOR:
            raise UsageError(f"Only colour can be resolved, not {source!r}. Fetch its samples in a shader.")
        if (source.facts, source.size, source.layers) != (target.facts, target.size, target.layers):
            raise UsageError(f"A resolve keeps the format, size and layers, but it goes {route}.")
        if not recorder.home.support.allows(target.facts, "render"):
            raise UnsupportedError(f"This device can't resolve {target.facts}.")
        _natively(recorder, source, target, lambda a, b: transfers.resolve(recorder.stream, a, b))

    recorder.ready()
    recorder.need("graphics", "resolve")
    each_pair(recorder, src, dst, False, record)


def _natively(recorder: Recorder, source: Texels, target: Texels, record: Callable[[Box, Box], None]) -> None:
    aspects = source.aspects & target.aspects
    # Within one subresource, a filter could reach texels that the blit is writing.
    within = source.backing is target.backing and share_a_subresource(source, target)
    # Vulkan blits between a volume and layer 0 alone, and lavapipe takes a flat source to slice 0 whatever is asked.
    into_volume = len(source.size) < len(target.size) == 3
    if source.facts is not source.stored or within or into_volume:
        scratch = recorder.shop.image_like(source, aspects, size=source.extent if into_volume else None)
        copy_image(recorder, source, scratch)
        source = scratch
    # Lavapipe also blits depth and stencil together, when it is asked for one.
    direct = target.facts is target.stored and aspects == target.backing.shape.aspects
    direct = direct and not (len(source.size) == 3 and target.layer)
    landing = target if direct else recorder.shop.image_like(target, aspects)
    record(source.box(aspects), landing.box(aspects))
    if not direct:
        copy_image(recorder, landing, target)


def _swizzle(recorder: Recorder, image: Texels, swizzle: str) -> None:
    """Rearranges the channels of an image that has four of 32 bits."""
    texels, pipeline = recorder.shop.buffer(16 * math.prod(image.grid)), recorder.shop.compute("swizzle")
    push = struct.pack("4I" + ("I" if image.facts.is_integer else "f"), *map("rgba01".index, swizzle), 1)
    copy_packed(recorder.stream, image.box(), texels, False, "blit")
    for start in range(0, texels.size, _BAND):
        band = texels[start : min(start + _BAND, texels.size)]
        recorder.dispatch(pipeline.bind(Texels=band), None, band.size // 16, push)
    copy_packed(recorder.stream, image.box(), texels, True, "blit")
