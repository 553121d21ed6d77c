"""Vulkan 1.3 for Python: write commands in the order you mean, and every barrier is derived."""

import importlib
from typing import TYPE_CHECKING

from pumice.commands.command_list import Commands
from pumice.commands.queries import Query, Timer
from pumice.commands.raw.handles import Handles
from pumice.commands.raw.states import State
from pumice.commands.render.render_pass import Pass
from pumice.device import Device, adapters
from pumice.errors import (
    DeviceLostError,
    Error,
    FileFormatError,
    OutOfMemoryError,
    ShaderError,
    UnsupportedError,
    UsageError,
    ValidationError,
)
from pumice.formats import Format
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer, CudaArray
from pumice.resources.image import Image, Region, View
from pumice.resources.sampler import Sampler
from pumice.resources.table import Table
from pumice.resources.texel_view import TexelView
from pumice.shaders.source import Shader
from pumice.submission.retirement import Ticket
from pumice.submission.stats import Stats
from pumice.trace.tracing import Trace
from pumice.vulkan.adapter import Adapter

if TYPE_CHECKING:
    from pumice.frames.loop import Frame
    from pumice.frames.window import Window
    from pumice.imgui.context import ImGui
    from pumice.pipelines.fixed_state import Blend, Stencil
    from pumice.pipelines.rays import Hit
    from pumice.resources.acceleration import AccelerationStructure
    from pumice.streaming.progress import Streaming
else:
    # Many programs need none of these, so each is imported when it is first named.
    _LATER = {
        "AccelerationStructure": "resources.acceleration",
        "Blend": "pipelines.fixed_state",
        "Frame": "frames.loop",
        "Hit": "pipelines.rays",
        "ImGui": "imgui.context",
        "Stencil": "pipelines.fixed_state",
        "Streaming": "streaming.progress",
        "Window": "frames.window",
    }

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module 'pumice' has no attribute {name!r}")
        return getattr(importlib.import_module(f"pumice.{_LATER[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_LATER]


__version__ = "0.2.0"
__all__ = [
    "AccelerationStructure",
    "Adapter",
    "Bindings",
    "Blend",
    "Buffer",
    "Commands",
    "CudaArray",
    "Device",
    "DeviceLostError",
    "Error",
    "FileFormatError",
    "Format",
    "Frame",
    "Handles",
    "Hit",
    "ImGui",
    "Image",
    "OutOfMemoryError",
    "Pass",
    "Pipeline",
    "Query",
    "Region",
    "Sampler",
    "Shader",
    "ShaderError",
    "State",
    "Stats",
    "Stencil",
    "Streaming",
    "Table",
    "TexelView",
    "Ticket",
    "Timer",
    "Trace",
    "UnsupportedError",
    "UsageError",
    "ValidationError",
    "View",
    "Window",
    "adapters",
]
