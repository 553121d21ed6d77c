"""The pipeline that users hold."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython.cimports.pumice.pipelines import slots

from pumice.arguments import Text
from pumice.arrays import Array
from pumice.errors import UnsupportedError, UsageError, shown
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.program import Program
from pumice.shaders.dtypes import block_dtype
from pumice.vulkan.context import Context

if TYPE_CHECKING:
    from pumice.pipelines.interface import ShaderResource
    from pumice.pipelines.reloading import Reloader


class Pipeline:
    """Shaders and their fixed state. Made by `Device.compute`, `Device.graphics` and `Device.ray_tracing`.

    One that needs no resources can stand for its bindings in a draw or a dispatch.
    """

    unbound: Bindings | None

    def __init__(self, program: Program, reloader: Reloader | None) -> None:
        self.program, self.reloader = program, reloader

    def newest(self) -> Program:
        return self.program if self.reloader is None else self.reloader.program

    @property
    def name(self) -> str | None:
        return self.newest().linked.name

    @property
    def local_size(self) -> tuple[int, int, int] | None:
        """The size of a compute shader's workgroup."""
        size = self.newest().local_size
        return (size[0], size[1], size[2]) if self.newest().is_compute else None

    @property
    def handle(self) -> int:
        """The VkPipeline of a compute or a ray-tracing pipeline."""
        self.newest().check_open()
        if self.newest().kind == "graphics":
            raise UsageError(f"{self.newest().label} is a graphics pipeline, with a VkPipeline for each kind of pass.")
        return self.newest().compute.pipeline.value

    @property
    def layout_handle(self) -> int:
        """The VkPipelineLayout. It has one descriptor set, which `Bindings.handle` fills."""
        self.newest().check_open()
        return self.newest().layout.owned.value

    @property
    def resources(self) -> Mapping[str, ShaderResource]:
        """What the shaders declare, by each name that `bind` takes."""
        return self.newest().linked.interface.resources()

    @property
    def error(self) -> Exception | None:
        """With `reload=True`, why the newest code is not in use."""
        if self.reloader is None:
            return None
        self.reloader.poll()
        return self.reloader.error

    def bind(self, by_number: Mapping[Any, Any] | None = None, /, **resources: Any) -> Bindings:
        """Immutable bindings, by the shaders' own names: the instance name, or else the block name.

        A sampled image takes a view, or `(view, sampler)`. An array takes a list. A uniform block that is left out is
        fed by `uniforms`. `by_number` is a dict by (set, binding), or by names such as "vertex.ubo".
        """
        synonyms = self.program.synonyms
        if by_number is None and self.reloader is None and (synonyms is None or synonyms.isdisjoint(resources)):
            return slots.bind(self.program, resources)
        if by_number is not None and not isinstance(by_number, Mapping):
            raise TypeError(f"bind takes names, or a dict such as {{(0, 1): buffer}}, not {shown(by_number)}.")
        given = [*(by_number or {}).items(), *resources.items()]
        if self.reloader is None:
            return slots.bind(self.program, self.program.linked.interface.resolve(given))
        follower: Follower = Follower(self.reloader, given)
        bindings: Bindings
        try:
            bindings = follower.bind()
        except UsageError:
            if not self.reloader.poll():  # the names may be those of code that was saved a moment ago
                raise
            bindings = follower.bind()
        bindings.follower = follower
        return bindings

    @property
    def push_dtype(self) -> np.dtype[Any] | None:
        """The numpy dtype of the push constants, if there are any."""
        block = self.newest().linked.push
        return None if block is None else block_dtype(block)

    def dtype(self, name: Text) -> np.dtype[Any]:
        """The numpy dtype of a block, with the shader's offsets. Of a lone array without a length, the element's.

        Axes come in the order of memory, and padding makes them longer: a `mat3` is 3 columns of 4 numbers.
        """
        return self.newest().linked.array_packer(name).dtype

    def pack(self, name: Text, values: Any) -> Array:
        """An array of that dtype, from the forms that `uniforms` takes. An array without a length takes rows."""
        return self.newest().linked.array_packer(name).pack(values)

    def close(self) -> None:
        """Closes its bindings too. Lists that already use them still run."""
        if self.reloader is not None:
            self.reloader.closed = True
        self.newest().closed = True
        self.program.context.closes += 1

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        linked = self.newest().linked
        parts = [*linked.bindings, "push constants"] if linked.push else list(linked.bindings)
        details = "closed" if self.newest().closed else ", ".join(parts)
        return f"<Pipeline {linked.label}: {details}>" if details else f"<Pipeline {linked.label}>"


class Follower:
    """Makes bindings again for each new version of a pipeline's code."""

    bindings: Bindings | None  # None while the first will do

    def __init__(self, reloader: Reloader, given: list[tuple[Any, Any]]) -> None:
        self.reloader = reloader
        self.given = [(key, tuple(value) if isinstance(value, list) else value) for key, value in given]

    def __call__(self, first: Bindings) -> Bindings:
        program: Program = self.reloader.program
        program.check_open()
        if program is not self.program:
            try:
                self.bindings = self.bind()
            except (UsageError, UnsupportedError, TypeError) as error:
                self.reloader.report(error)
        return first if self.bindings is None else self.bindings

    def bind(self) -> Bindings:
        self.program = self.reloader.program
        interface = self.program.linked.interface
        dropped = self.reloader.keys - interface.targets.keys()
        return slots.bind(self.program, interface.resolve([item for item in self.given if item[0] not in dropped]))


def check_bindings(context: Context, value: Any) -> Bindings:
    """The first argument of a draw or a dispatch, once it is known to be open and of this device."""
    bindings: Bindings
    if type(value) is Bindings:
        bindings = value
    elif type(value) is Pipeline:
        pipeline = cython.cast(Pipeline, value)
        if pipeline.unbound is None:
            pipeline.unbound = pipeline.bind()
        bindings = pipeline.unbound
    else:
        raise TypeError(f"A draw or a dispatch takes pipeline.bind(...), not {shown(value)}.")
    if bindings.program.context is not context:
        raise UsageError(f"{bindings.label()} were made on another device. Make the pipeline on this one.")
    bindings.check_open()
    return bindings if bindings.follower is None else bindings.follower(bindings)
