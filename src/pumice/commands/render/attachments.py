"""Checks the arguments of `render`, and says what a pass draws to."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from pumice.arguments import as_list, check_float, check_sequence
from pumice.commands.transfer.clears import aspects_given, color_value, depth_value
from pumice.errors import UnsupportedError, UsageError
from pumice.resources.home import Home, own
from pumice.resources.image import View
from pumice.sync.resource_state import COLOR, DEPTH, STENCIL
from pumice.vulkan.context import Handle
from pumice.vulkan.format_support import RENDER
from pumice.vulkan.pipelines import MAX_ATTACHMENTS, Targets


class Attachment(NamedTuple):
    view: View
    handle: Handle
    clear: bytes | None  # a VkClearValue
    resolve: Attachment | None = None


class Attachments:
    """All that one pass draws to. `cleared` holds the aspects of `depth` that it clears."""

    def __init__(
        self, home: Home, color: Any, depth: Any, clear: Any, clear_depth: Any, clear_stencil: Any, resolve: Any
    ) -> None:
        self.home = home
        limits = home.context.limits
        colors, resolves = as_list(color), as_list(resolve)
        most = min(MAX_ATTACHMENTS, limits["maxColorAttachments"])
        if len(colors) > most:
            raise UsageError(f"A pass can have {most} colour attachments, not {len(colors)}.")
        if not colors and depth is None:
            raise UsageError("A pass needs something to draw to. Give it color= or depth=.")
        if resolves and len(resolves) != len(colors):
            raise UsageError(f"resolve takes an image or None for each of the {len(colors)} colour attachments.")
        given = zip(colors, _clears(clear, len(colors)), resolves or [None] * len(colors), strict=True)
        self.colors = [self._color(*parts) for parts in given]

        self.depth: Attachment | None = None
        self.cleared = aspects_given(clear_depth, clear_stencil)
        aspects = 0
        if depth is not None:
            view = self._view("depth", depth, False)
            self.depth = Attachment(view, self._handle(view), depth_value(view, clear_depth, clear_stencil))
            aspects = view.aspects
        elif self.cleared:
            raise UsageError("clear_depth and clear_stencil need a depth= attachment.")

        views = [attachment.view for attachment in (*self.colors, self.depth) if attachment]
        first = views[0]
        for view in views:
            if (view.extent, view.layers, view.samples) != (first.extent, first.layers, first.samples):
                raise UsageError(
                    f"A pass's attachments have equal sizes, layers and samples, but it has {first!r} and {view!r}."
                )
        self.width, self.height, self.layers = *first.extent[:2], first.layers
        largest = limits["maxFramebufferWidth"], limits["maxFramebufferHeight"], limits["maxFramebufferLayers"]
        if self.width > largest[0] or self.height > largest[1] or self.layers > largest[2]:
            raise UnsupportedError(f"{first!r} is too large to draw to. This device allows {largest}, counting layers.")
        formats = tuple(attachment.view.facts.value for attachment in self.colors)
        depth_format = views[-1].facts.value if aspects & DEPTH else 0
        stencil_format = views[-1].facts.value if aspects & STENCIL else 0
        self.targets = Targets(formats, depth_format, stencil_format, first.samples)

    def _color(self, color: Any, clear: Any, resolve: Any) -> Attachment:
        view = self._view("color", color, True)
        resolved = None
        if resolve is not None:
            target = self._view("resolve", resolve, True)
            if view.samples == 1 or target.samples > 1:
                raise UsageError(f"A resolve goes from many samples to one, not from {view!r} to {target!r}.")
            if (view.facts, view.extent, view.layers) != (target.facts, target.extent, target.layers):
                raise UsageError(
                    f"A resolve keeps the format, size and layers, but it goes from {view!r} to {target!r}."
                )
            resolved = Attachment(target, self._handle(target), None)
        return Attachment(view, self._handle(view), None if clear is None else color_value(view, clear), resolved)

    def _view(self, parameter: str, value: Any, color: bool) -> View:
        view: View = own(self.home, parameter, value, View, "an image or a view")
        if (view.aspects == COLOR) != color:
            raise UsageError(f"{view.label} is {view.facts}, so it goes in {'depth=' if color else 'color='}.")
        if view.kind == "3d":
            raise UsageError(
                f"{view.label} is 3D, which a pass can't draw to. Draw to a 2D image and copy it to a slice."
            )
        view.need("render")
        return view if view.mips == 1 else view.view(mip=0)

    def _handle(self, view: View) -> Handle:
        kind = f"{len(view.size)}d"
        return view.vulkan_view(RENDER, f"{kind}_array" if view.layers > 1 else kind)


def _clears(clear: Any, count: int) -> list[Any]:
    """One colour for all the attachments, or a colour or None for each."""
    if clear is not None and not count:
        raise UsageError("clear needs a color= attachment. For depth, use clear_depth.")
    if not isinstance(clear, tuple | list) or all(isinstance(item, numbers.Real) for item in clear):
        return [clear] * count
    if len(clear) != count:
        raise UsageError(f"clear takes one colour, or a colour or None for each of the {count} attachments.")
    return list(clear)


def checked_viewport(limits: Mapping[str, Any], box: Any) -> dict[str, float]:
    """A VkViewport from (x, y, width, height), with the least and the greatest depth after them if they are given."""
    given = [check_float("viewport", number) for number in check_sequence("viewport", box, 4, 6)]
    x, y, width, height, near, far = given + [0, 1][len(given) - 4 :]
    (low, high), largest = limits["viewportBoundsRange"], tuple(limits["maxViewportDimensions"])
    if not (1e-30 < width <= largest[0] and abs(height) <= largest[1]):
        raise UsageError(f"A viewport of {width:g}×{height:g} must be wider than 0, and {largest} at most.")
    if not all(low <= edge <= high for edge in (x, y, x + width, y + height)):
        raise UsageError(f"The edges of a viewport must lie from {low:g} to {high:g}.")
    depths = {
        "minDepth": check_float("A viewport's depth", near, 0, 1),
        "maxDepth": check_float("A viewport's depth", far, 0, 1),
    }
    return {"x": x, "y": y, "width": width, "height": height} | depths
