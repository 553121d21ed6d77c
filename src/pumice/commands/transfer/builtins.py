"""What commands make for their own use: pipelines, and scratch images and buffers."""

from __future__ import annotations

import cython
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.pumice.resources.buffer import new_buffer
from cython.cimports.pumice.resources.image_creation import ImageOptions, new_image

from pumice.arguments import Integer, Text
from pumice.pipelines.factory import PipelineFactory
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.texels import Texels
from pumice.vulkan.adapter import lavapipe_version


class Builtins:
    greatest_count: Buffer | None

    def __init__(self, factory: PipelineFactory) -> None:
        self.keeps_counts = lavapipe_version(factory.submitter.context.adapter) is not None
        self.factory, self.submitter, self.uniform_names = factory, factory.submitter, factory.uniform_names
        self.pipelines: dict[tuple[str, tuple[int, ...]], Pipeline] = {}

    def compute(self, name: str, *constants: int) -> Pipeline:
        """One of the library's own shaders, with its specialization constants in the order of their ids."""
        if (name, constants) not in self.pipelines:
            from pathlib import Path

            path = Path(__file__).parent / f"shaders/{name}.comp.spv"
            self.pipelines[name, constants] = self.factory.compute(path, dict(enumerate(constants)), name)
        return self.pipelines[name, constants]

    def buffer(self, size: Integer) -> Buffer:
        return new_buffer(self.submitter, size, None, "device", None, False, False, "scratch")

    def no_limit(self) -> Buffer | None:
        """The greatest draw count, on lavapipe, which applies a draw's count to later indirect draws too."""
        if self.greatest_count is None and self.keeps_counts:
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
        usage = "render" if render or texels.samples > 1 else "transfer"
        options = ImageOptions(None, 1, texels.layers, False, texels.samples, (), usage, False, "scratch")
        view: View = new_image(self.submitter, size or texels.size, format or texels.format, options).derive()
        view.part.aspects = aspects
        return view
