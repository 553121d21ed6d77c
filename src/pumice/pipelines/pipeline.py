"""The pipeline that users hold."""

from __future__ import annotations

from typing import Any

import cython
from cython.cimports.pumice.pipelines import slots

from pumice.errors import UsageError, shown
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.program import Program
from pumice.vulkan.context import Context


class Pipeline:
    """Shaders and their fixed state. Made by `Device.compute` and `Device.graphics`.

    One that needs no resources can stand for its bindings in a draw or a dispatch.
    """

    unbound: Bindings | None

    def __init__(self, program: Program) -> None:
        self.program = program

    @property
    def name(self) -> str | None:
        return self.program.linked.name

    @property
    def local_size(self) -> tuple[int, int, int] | None:
        """The size of a compute shader's workgroup."""
        size = self.program.local_size
        return (size[0], size[1], size[2]) if self.program.is_compute else None

    @property
    def handle(self) -> int:
        """The VkPipeline of a compute pipeline."""
        self.program.check_open()
        if not self.program.is_compute:
            raise UsageError(f"{self.program.label} is a graphics pipeline, with a VkPipeline for each kind of pass.")
        return self.program.compute.pipeline.value

    @property
    def layout_handle(self) -> int:
        """The VkPipelineLayout. It has one descriptor set, which `Bindings.handle` fills."""
        self.program.check_open()
        return self.program.layout.owned.value

    def bind(self, /, **resources: Any) -> Bindings:
        """Immutable bindings, by the shaders' own names: the instance name, or else the block name.

        A sampled image takes a view, or `(view, sampler)`. An array takes a list. A uniform block that is left out is
        fed by `uniforms`.
        """
        return slots.bind(self.program, resources)

    def close(self) -> None:
        """Closes its bindings too. Lists that already use them still run."""
        self.program.closed = True
        self.program.context.closes += 1

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        linked = self.program.linked
        parts = [*linked.bindings, "push constants"] if linked.push else list(linked.bindings)
        details = "closed" if self.program.closed else ", ".join(parts)
        return f"<Pipeline {linked.label}: {details}>" if details else f"<Pipeline {linked.label}>"


def check_bindings(context: Context, value: Any) -> Bindings:
    """The first argument of a draw or a dispatch, once it is known to be open and of this device."""
    bindings: Bindings
    if type(value) is Bindings:
        bindings = value
    elif type(value) is Pipeline:
        pipeline = cython.cast(Pipeline, value)
        if pipeline.unbound is None:
            pipeline.unbound = slots.bind(pipeline.program, {})
        bindings = pipeline.unbound
    else:
        raise TypeError(f"A draw or a dispatch takes pipeline.bind(...), not {shown(value)}.")
    if bindings.program.context is not context:
        raise UsageError(f"{bindings.label()} were made on another device. Make the pipeline on this one.")
    bindings.check_open()
    return bindings
