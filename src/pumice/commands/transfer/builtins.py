"""What commands make for their own use: pipelines, and scratch images and buffers."""

from __future__ import annotations

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.formats import FormatInfo, info
from cython.cimports.pumice.resources.buffer import new_buffer, wrap_buffer
from cython.cimports.pumice.resources.image_creation import scratch_image
from cython.cimports.pumice.vulkan.backing import scratch_buffer

from pumice.arguments import Integer, Text
from pumice.pipelines.factory import PipelineFactory
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.texels import Texels
from pumice.vulkan.backing import Backing


class Builtins:
    greatest_count: Buffer | None

    def __init__(self, factory: PipelineFactory) -> None:
        self.factory, self.submitter, self.uniform_names = factory, factory.submitter, factory.uniform_names
        self.pipelines: dict[tuple[str, tuple[int, ...]], Pipeline] = {}

    def compute(self, name: str, constants: tuple[Integer, ...] = ()) -> Pipeline:
        """One of the library's own shaders, with its specialization constants in the order of their ids."""
        if (found := self.pipelines.get(key := (name, constants))) is None:
            from pathlib import Path

            path = Path(__file__).parent / f"shaders/{name}.comp.spv"
            found = self.pipelines[key] = self.factory.compute(path, dict(enumerate(constants)), name)
        return found

    def scratch(self, size: uint64_t, kind: str) -> Backing:
        self.submitter.allocator.check_size(size, self.submitter.allocator.largest_buffer, "scratch")
        return scratch_buffer(self.submitter.allocator, size, kind, "scratch")

    def buffer(self, size: uint64_t, kind: str = "device") -> Buffer:
        return wrap_buffer(self.submitter, self.scratch(size, kind))

    def no_limit(self) -> Buffer | None:
        """The greatest draw count, for a driver that would apply the last count to later indirect draws too."""
        if self.greatest_count is None and self.submitter.context.faults.keeps_draw_counts:
            self.greatest_count = new_buffer(self.submitter, b"\xff" * 4, None, "upload", None, True, False, "no limit")
        return self.greatest_count

    def image_like(
        self,
        texels: Texels,
        aspects: uint32_t,
        format: Text | None = None,
        size: object = None,
        render: cython.bint = False,
    ) -> View:
        """Those aspects of a new image with the size, layers and format that a view or a region shows."""
        stored: FormatInfo = texels.format_info if format is None else info(format)
        view: View = scratch_image(self.submitter, texels, size or texels.size, stored, render).derive()
        view.part.aspects = aspects
        return view
