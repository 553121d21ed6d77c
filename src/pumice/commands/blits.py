"""Blits and resolves. Vulkan does both in an image's own format, so a view of another goes through scratch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pumice.commands.copies import copy_image
from pumice.commands.places import each_pair
from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.resources.sampler import FILTERS
from pumice.resources.texels import Texels
from pumice.sync.track import ASPECT_NAMES, COLOR
from pumice.vulkan import transfers
from pumice.vulkan.transfers import Box

FLIPS = {"": "", "x": "x", "y": "y", "xy": "xy", "yx": "xy"}


def blit(recorder: Recorder, src: Any, dst: Any, filter: Any, flip: Any) -> None:
    recorder.ready()
    recorder.need("graphics", "blit")
    linear, axes = bool(choose("filter", filter, FILTERS)), choose("flip", flip, FLIPS)
    each_pair(recorder, src, dst, False, lambda source, target: _blit(recorder, source, target, linear, axes))


def _blit(recorder: Recorder, source: Texels, target: Texels, linear: bool, flip: str) -> None:
    source.ensure_single_sampled()
    target.ensure_single_sampled()
    route = f"from {source!r} to {target!r}"
    if source.layers != target.layers:
        raise UsageError(f"A blit takes equal numbers of layers, but it goes {route}. Pick layers with view().")
    if source.facts is target.facts and source.extent == target.extent and not flip:
        copy_image(recorder, source, target)
        return
    formats = source.facts, target.facts
    if not source.aspects & target.aspects or (source.aspects != COLOR and formats[0] is not formats[1]):
        raise UsageError(f"Depth and stencil blit only to the same format and aspect, not {route}.")
    if formats[0].is_color and len({format.numeric if format.is_integer else "" for format in formats}) > 1:
        raise UsageError(f"Integers blit only to integers of the same sign, not {route}.")
    support = recorder.home.support
    for format, use, direction in ((formats[0], "blit_src", "from"), (formats[1], "blit_dst", "to")):
        if not support.allows(format, use):
            raise UnsupportedError(f"This device can't blit {direction} {format}, so not {route}.")
    linear = linear and source.extent != target.extent
    if linear and (formats[0].is_integer or not formats[0].is_color):
        raise UsageError(f"{formats[0]} can't be filtered. Blit it with filter='nearest'.")
    if linear and not support.allows(formats[0], "filter"):
        raise UnsupportedError(f"This device can't filter {formats[0]}. Blit it with filter='nearest'.")
    if len(source.size) == 1:
        flip = flip.replace("y", "")
    _natively(recorder, source, target, lambda src, dst: transfers.blit(recorder.stream, src, dst, linear, flip))


def resolve(recorder: Recorder, src: Any, dst: Any) -> None:
    def record(source: Texels, target: Texels) -> None:
        route = f"from {source!r} to {target!r}"
        if source.samples == 1 or target.samples > 1:
            raise UsageError(f"A resolve goes from many samples to one, not {route}.")
        if source.aspects != COLOR:
            raise UsageError(f"Only colour can be resolved, not {source!r}. Fetch its samples in a shader.")
        if (source.facts, source.extent, source.layers) != (target.facts, target.extent, target.layers) or len(
            target.size
        ) != 2:
            raise UsageError(f"A resolve keeps the format, size and layers, but it goes {route}.")
        if not recorder.home.support.allows(target.facts, "render"):
            raise UnsupportedError(f"This device can't resolve {target.facts}.")
        _natively(recorder, source, target, lambda a, b: transfers.resolve(recorder.stream, a, b))

    recorder.ready()
    recorder.need("graphics", "resolve")
    each_pair(recorder, src, dst, False, record)


def _natively(recorder: Recorder, source: Texels, target: Texels, record: Callable[[Box, Box], None]) -> None:
    aspects = source.aspects & target.aspects
    layers_meet = max(source.layer, target.layer) < min(source.layer + source.layers, target.layer + target.layers)
    # Within one subresource, a filter could reach texels that the blit is writing.
    if source.facts is not source.stored or (
        source.backing is target.backing and source.mip == target.mip and layers_meet
    ):
        scratch = recorder.shop.image_like(source)
        copy_image(
            recorder, source, scratch if aspects == scratch.aspects else scratch.view(aspect=ASPECT_NAMES[aspects])
        )
        source = scratch
    landing = target if target.facts is target.stored else recorder.shop.image_like(target)
    record(source.box(aspects), landing.box(aspects))
    if landing is not target:
        copy_image(recorder, landing, target)
