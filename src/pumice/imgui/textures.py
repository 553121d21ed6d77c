"""What Dear ImGui's texture ids stand for: its own font atlases, and users' views.

A view that isn't plain 2D colour is first turned into a picture by `shaders/preview.glsl`.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imgui_bundle import imgui

from pumice import formats
from pumice.commands.command_list import Commands
from pumice.device import Device
from pumice.errors import UsageError, choose, shown
from pumice.interop.shades import check_range, data_channels, is_linear, unit_of
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.image import View
from pumice.resources.resource import box_of, submitter_of

SHADERS = Path(__file__).with_name("shaders")
FILTERS = {"linear": "linear", "nearest": "nearest"}
PLACES = {1: "at.x", 2: "at", 3: "ivec3(at, 0)"}
Status = imgui.ImTextureStatus


def check_view(gpu: Device, parameter: str, view: Any) -> None:
    if not isinstance(view, View):
        raise TypeError(f"{parameter} takes an image or a view, not {shown(view)}.")
    if submitter_of(view) is not gpu._submitter:
        raise UsageError(f"{view!r} belongs to another device than this ImGui.")
    box_of(view)


class Texture:
    """An image, as the pipeline for Dear ImGui samples it."""

    def __init__(self, gpu: Device, pipeline: Pipeline, view: View, filter: str) -> None:
        self.view, self.linear = view, is_linear(formats.info(view.format))
        self.bindings = pipeline.bind(
            picture=(view, gpu.sampler(filter if gpu.supports(view.format, "filter") else "nearest"))
        )

    def refresh(self, cmd: Commands) -> None:
        pass


class Preview(Texture):
    def __init__(
        self, gpu: Device, pipeline: Pipeline, source: View, filter: str, converter: Pipeline, job: dict[str, Any]
    ) -> None:
        size = (*source.size, 1)[:2]
        super().__init__(gpu, pipeline, gpu.image(size, "r8g8b8a8_unorm", name="ImGui preview"), filter)
        self._extremes, self._job = gpu.buffer(8), job
        sampled = source, gpu.sampler("nearest")
        self._converter = converter.bind(source=sampled, picture=self.view, extremes=self._extremes)

    def refresh(self, cmd: Commands) -> None:
        if self._job["channels"] and self._job["range"] == (0, 0):
            cmd.fill(self._extremes, 0)
            cmd.dispatch(self._converter, threads=self.view.size, push=self._job | {"measures": True})
        cmd.dispatch(self._converter, threads=self.view.size, push=self._job | {"measures": False})


class Reference(imgui.ImTextureRef):
    """Keeps its texture, for as long as the user keeps it."""

    def __init__(self, number: int, texture: Texture, view: View) -> None:
        super().__init__(number)
        self._texture, self._view = texture, view


class Textures:
    def __init__(self, gpu: Device, pipeline: Pipeline) -> None:
        self._gpu, self._pipeline, self._numbers = gpu, pipeline, itertools.count(1)
        self.by_number = weakref.WeakValueDictionary[int, Texture]()
        self._atlases: dict[int, Texture] = {}
        self._converters: dict[str, Pipeline] = {}
        # The references that were asked for in this frame, and in the last, since most will be again.
        self._current: dict[object, Reference] = {}
        self._last: dict[object, Reference] = {}

    def reference(self, view: Any, filter: Any, range: Any) -> imgui.ImTextureRef:
        check_view(self._gpu, "texture", view)
        filter, range = choose("filter", filter, FILTERS), check_range(range)
        key = id(view), filter, range  # a reference holds its view, so that id is not reused
        if (found := self._current.get(key) or self._last.get(key)) is None:
            number, texture = next(self._numbers), self._texture_of(view, filter, range)
            self.by_number[number], found = texture, Reference(number, texture, view)
        self._current[key] = found
        return found

    def _texture_of(self, view: View, filter: str, range: tuple[float, float] | None) -> Texture:
        format, dimensions = box_of(view).format, len(view.size)
        if view.kind.startswith("cube") or view.kind.endswith("array"):
            view = view.view(layer=0)
        channels = data_channels(format, view.swizzle, range is not None)
        if channels and format.numeric == "srgb" and format.twin:  # a range is in the stored numbers
            view = view.view(format=format.twin.format)
        if not channels and len(format.components) == 1 and view.swizzle == "rgba" and not format.has_alpha:
            view = view.view(swizzle="rrr1")
        if dimensions == 2 and view.samples == 1 and not channels:
            return Texture(self._gpu, self._pipeline, view, filter)
        sampler = f"{format.sample_kind.strip('f')}sampler{dimensions}D{'MS' * (view.samples > 1)}"
        if sampler not in self._converters:
            defines = {"SAMPLER": sampler, "PLACE": PLACES[dimensions]}
            self._converters[sampler] = self._gpu.compute(SHADERS / "preview.glsl", defines=defines)
        ends = tuple(end / unit_of(format) for end in range or (0, 0))
        job = {"range": ends, "samples": 1 if channels else view.samples, "channels": channels}
        job["is_linear"] = is_linear(format)
        return Preview(self._gpu, self._pipeline, view, filter, self._converters[sampler], job)

    def end_frame(self) -> None:
        self._last, self._current = self._current, {}

    def update_atlases(self, atlases: Iterable[imgui.ImTextureData]) -> None:
        """At once, since the user's list may be dropped. Dear ImGui writes only to parts that no frame has used."""
        for atlas in atlases:
            status = atlas.status
            if status == Status.want_destroy:
                self._atlases.pop(atlas.get_tex_id(), None)
                atlas.set_tex_id(0)
                atlas.set_status(Status.destroyed)
            elif status in (Status.want_create, Status.want_updates):
                self._upload(atlas, status == Status.want_create)
                atlas.set_status(Status.ok)

    def _upload(self, atlas: imgui.ImTextureData, new: bool) -> None:
        pixels = atlas.get_pixels_array().reshape(atlas.height, atlas.width, atlas.bytes_per_pixel)
        if new:
            image = self._gpu.image(pixels, name="ImGui atlas")
            view = image if atlas.bytes_per_pixel == 4 else image.view(swizzle="111r")
            atlas.set_tex_id(number := next(self._numbers))
            self.by_number[number] = self._atlases[number] = Texture(self._gpu, self._pipeline, view, "linear")
            return
        box = atlas.update_rect
        region = self._atlases[atlas.get_tex_id()].view.region((box.x, box.y), (box.w, box.h))
        with self._gpu.commands(name="ImGui glyphs") as cmd:
            cmd.write(region, pixels[box.y : box.y + box.h, box.x : box.x + box.w])
