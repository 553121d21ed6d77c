"""Fills each mip of an image from the one above it."""

from __future__ import annotations

from typing import Any

from pumice.commands.recorder import Recorder
from pumice.errors import UnsupportedError
from pumice.formats import mip_size
from pumice.resources.home import own
from pumice.resources.views import View
from pumice.vulkan import transfers
from pumice.vulkan.transfers import Box


def generate_mips(recorder: Recorder, image: Any, alpha: Any) -> None:
    with recorder:
        recorder.need("graphics", "generate mips")
        view: View = own(recorder.home, "image", image, View, "an image or a view")
        if view.mips > 1 and not recorder.home.support.allows(view.stored, "blit", "filter"):
            raise UnsupportedError(f"{view.label} is {view.stored}, which this device can't make mips of.")
        above = view.box()
        for mip in range(view.mip + 1, view.mip + view.mips):
            size = mip_size(view.backing.shape.size, mip)
            below = Box(view.backing, view.aspect, mip, view.layer, view.layers, (0, 0, 0), size, True)
            transfers.blit(recorder.stream, above, below, True, "", "generate_mips")
            above = below
