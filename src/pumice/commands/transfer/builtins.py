"""What commands make for their own use: pipelines, and scratch images and buffers."""

from __future__ import annotations

from typing import Any

from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.buffers import Buffers
from pumice.resources.image import View
from pumice.resources.images import new_image
from pumice.resources.sampler import Samplers
from pumice.resources.texels import Size, Texels
from pumice.submission.host_access import Host
from pumice.sync.resource_state import ASPECT_NAMES


class Shop:
    """One for each device. The home doesn't refer back to it, so a dropped device is freed at once."""

    def __init__(self, home: Host) -> None:
        self.home, self.buffers, self.samplers = home, Buffers(home), Samplers(home)
        self._pipelines: dict[tuple[str, tuple[int, ...]], Pipeline] = {}

    def compute(self, name: str, *constants: int) -> Pipeline:
        """One of the library's own shaders, with its specialization constants in the order of their ids."""
        if (name, constants) not in self._pipelines:
            from pathlib import Path

            from pumice.pipelines.building import compute_pipeline

            path, values = Path(__file__).parent / f"shaders/{name}.comp.spv", dict(enumerate(constants))
            self._pipelines[name, constants] = compute_pipeline(self.samplers, path, values, name)
        return self._pipelines[name, constants]

    def buffer(self, size: int) -> Buffer:
        return self.buffers.make(size, None, "device", None, False, False, "scratch")

    def image_like(self, texels: Texels, aspects: int, *, format: str | None = None, size: Size | None = None) -> View:
        """Those aspects of a new image with the size, layers and format that a view or a region shows."""
        options: dict[str, Any] = {"layers": texels.layers, "samples": texels.samples, "name": "scratch"}
        usage = "render" if texels.samples > 1 else "transfer"
        image = new_image(self.home, size or texels.size, format or texels.format, usage=usage, **options)
        return image if aspects == image.aspects else image.view(aspect=ASPECT_NAMES[aspects])
