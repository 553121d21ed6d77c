"""Builds pipelines. A graphics one compiles a variant for each kind of pass and of vertices that it meets."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

from pumice import formats
from pumice.arguments import check_name
from pumice.errors import UnsupportedError, UsageError
from pumice.pipelines.bindings import Variant
from pumice.pipelines.fixed_state import blend_state, raster_state, reads_source_alpha, writes_stencil
from pumice.pipelines.layout import Linked
from pumice.pipelines.pipeline import Pipeline
from pumice.pipelines.slots import Filled
from pumice.pipelines.vertex_input import Element, vertex_layout
from pumice.resources.sampler import Samplers
from pumice.vulkan import pipelines
from pumice.vulkan.context import Handle
from pumice.vulkan.pipelines import Targets

_ALPHA = 1 << "rgba".index("a")


class ComputeProgram:
    """What a compute `Pipeline` and its bindings share. They hold this, and not each other."""

    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self.command = "dispatch" if linked.label == "the compute shader" else f"dispatch {linked.label}"
        module, limits = linked.modules[0], linked.home.context.limits
        self.local_size = size = module.local_size(linked.constants["compute"])
        largest, total = tuple(limits["maxComputeWorkGroupSize"]), limits["maxComputeWorkGroupInvocations"]
        if not min(size) or math.prod(size) > total or any(n > most for n, most in zip(size, largest, strict=True)):
            raise UnsupportedError(
                f"{linked.label} has a local size of {size}. This device allows {largest}, and {total} in all."
            )
        if module.shared_bytes > limits["maxComputeSharedMemorySize"]:
            raise UnsupportedError(
                f"{linked.label} has {module.shared_bytes:,} bytes of shared memory, and this device allows "
                f"{limits['maxComputeSharedMemorySize']:,}."
            )
        self.compute = linked.compile(
            "compute", lambda cache: pipelines.compute_pipeline(cache, linked.layout, linked.stages[0], linked.name)
        )


class GraphicsProgram:
    """The same for a graphics `Pipeline`."""

    compute = command = local_size = None

    def __init__(self, linked: Linked, blend: Any, **state: Any) -> None:
        self.linked = linked
        stages = {module.stage: module for module in linked.modules}
        self.raster = raster_state(linked.home.context, stages, **state)
        self.per_attachment = isinstance(blend, tuple | list)
        self.blends = [blend_state(one) for one in (blend if self.per_attachment else [blend])]
        outputs = stages["fragment"].outputs if "fragment" in stages else ()
        self.outputs = {output.location + slot: output for output in outputs for slot in range(output.slots)}
        self.written: Counter[int] = Counter()  # for each location, a bit for each channel
        for output in outputs:
            for slot in range(output.slots):
                self.written[output.location + slot] |= ((1 << output.components) - 1) << output.component
        self.variants: dict[object, Variant] = {}

    def variant(self, targets: Targets, per_vertex: tuple[Element, ...], per_instance: tuple[Element, ...]) -> Variant:
        key = (targets, per_vertex, per_instance)
        if (found := self.variants.get(key)) is None:
            found = self.variants.setdefault(key, self._compile(targets, per_vertex, per_instance))
        return found

    def _compile(self, targets: Targets, per_vertex: tuple[Element, ...], per_instance: tuple[Element, ...]) -> Variant:
        linked, raster = self.linked, self.raster
        layout = vertex_layout(linked.home, linked.modules[0], per_vertex, per_instance)
        blends = self._blends(targets)
        if raster.stencil and not targets.stencil:
            raise UsageError(f"{linked.label} tests stencil, but the pass has no stencil attachment.")
        if not targets.depth:
            raster = raster._replace(depth_compare=None, depth_write=False)
        state = (raster, targets, blends, layout.buffers, layout.attributes)
        stages = linked.stages_for(len(targets.colors))

        def make(cache: Handle) -> Handle:
            made: Handle = pipelines.graphics_pipeline(cache, linked.layout, stages, *state, linked.name)
            return made

        return Variant(linked.compile(state, make), layout.steps, raster.depth_write or writes_stencil(raster))

    def _blends(self, targets: Targets) -> list[dict[str, int]]:
        label, home = self.linked.label, self.linked.home
        if self.per_attachment and len(self.blends) != len(targets.colors):
            raise UsageError(
                f"{label} has blends for {len(self.blends)} attachments, but the pass has {len(targets.colors)}."
            )
        blends = []
        for index, value in enumerate(targets.colors):
            format, output = formats.from_value(value), self.outputs.get(index)
            assert format
            blend = self.blends[index if self.per_attachment else 0]
            # What the shader doesn't write would be undefined, so it keeps its contents.
            blend = blend | {"colorWriteMask": blend["colorWriteMask"] & self.written[index]}
            if output is None:
                blend["blendEnable"] = False
            elif reads_source_alpha(blend) and not self.written[index] & _ALPHA:
                raise UsageError(f"{label} blends by alpha, but its output `{output.name}` has none. Make it a vec4.")
            elif output.kind != format.sample_kind:
                raise UsageError(
                    f"The type of the output `{output.name}` of {label} doesn't suit an attachment of {format}."
                )
            if blend["blendEnable"] and not home.support.allows(format, "blend"):
                raise UnsupportedError(
                    f"{label} blends into {format}, which this device can't do. Give that attachment blend=None."
                )
            blends.append(blend)
        if any(blend != blends[0] for blend in blends) and "independentBlend" not in home.context.features:
            raise UnsupportedError(f"{label} treats its attachments differently, which this device can't do.")
        return blends


def compute_pipeline(samplers: Samplers, shader: Any, constants: Any, name: Any) -> Pipeline:
    linked = Linked(samplers.home, {"compute": shader}, constants, check_name(name))
    return Pipeline(ComputeProgram(linked), partial(Filled, linked, samplers))


def graphics_pipeline(
    samplers: Samplers, shaders: Mapping[str, Any], constants: Any, name: Any, **state: Any
) -> Pipeline:
    given = {stage: shader for stage, shader in shaders.items() if shader is not None or stage == "vertex"}
    linked = Linked(samplers.home, given, constants, check_name(name))
    return Pipeline(GraphicsProgram(linked, **state), partial(Filled, linked, samplers))
