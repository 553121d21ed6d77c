"""Builds pipelines. A graphics one compiles a variant for each kind of pass and of vertices that it meets."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from pumice import formats
from pumice.errors import UnsupportedError, UsageError
from pumice.pipelines.fixed_state import blend_state, raster_state, reads_source_alpha, writes_stencil
from pumice.pipelines.layout import Linked
from pumice.pipelines.program import Feed, Program, Variant
from pumice.pipelines.slots import Slot
from pumice.pipelines.vertex_input import Row, vertex_layout
from pumice.resources.sampler import Samplers
from pumice.stages import STAGES
from pumice.vulkan import pipelines
from pumice.vulkan.context import Handle
from pumice.vulkan.pipelines import Targets

_COMPUTE = STAGES["compute"].bit
_ALPHA = 1 << "rgba".index("a")


def compute_program(linked: Linked, samplers: Samplers) -> Program:
    module, limits = linked.modules[0], linked.context.limits
    size = module.local_size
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
    subgroups = _subgroups(linked)
    program = _program("compute", linked, samplers)

    def make(cache: Handle) -> Handle:
        made: Handle = pipelines.compute_pipeline(cache, linked.layout, linked.stages[0], *subgroups, linked.name)
        return made

    variant = None if linked.refusal else Variant("compute", linked.compile(subgroups, make), linked.layout)
    program.set_compute(variant, size)
    return program


def _subgroups(linked: Linked) -> tuple[int, bool]:
    """The size that is required or else 0, and whether subgroups must be full, as they are from SPIR-V 1.6 on."""
    module, limits, size = linked.modules[0], linked.context.limits, linked.subgroup_size
    wanted = size is not None or "CooperativeMatrixKHR" in module.requirements
    full = wanted and module.local_size[0] % (size or limits["subgroupSize"]) == 0
    full = full and "computeFullSubgroups" in linked.context.features
    if size is None:
        return 0, full
    least, most, count = limits["minSubgroupSize"], limits["maxSubgroupSize"], limits["maxComputeWorkgroupSubgroups"]
    if size & (size - 1):
        raise UsageError(f"subgroup_size takes a power of two, not {size}.")
    if not least <= size <= most:
        raise UnsupportedError(f"subgroup_size is {size}, and this device's subgroups have from {least} to {most}.")
    if "subgroupSizeControl" not in linked.context.features or not limits["requiredSubgroupSizeStages"] & _COMPUTE:
        if least < most:
            raise UnsupportedError("subgroup_size needs subgroupSizeControl for compute, which this device lacks.")
        return 0, full
    if math.prod(module.local_size) > size * count:
        raise UnsupportedError(
            f"{linked.label} has a local size of {module.local_size}, which is more than this device's "
            f"maxComputeWorkgroupSubgroups of {count} subgroups of {size}."
        )
    return size, full


def graphics_program(linked: Linked, samplers: Samplers, **state: Any) -> Program:
    program = _program("graphics", linked, samplers)
    program.set_graphics(GraphicsVariants(linked, **state).variant)
    return program


def _program(kind: str, linked: Linked, samplers: Samplers) -> Program:
    slots: list[Slot] = []
    feeds: list[Feed] = []
    first = 0
    for binding in linked.bindings.values():
        slot = Slot(linked.context, binding, first, len(feeds) if binding.dynamic else -1)
        # Storage images go first, since they decide the layout in which the same image is sampled.
        slots.insert(0 if binding.resource.kind == "storage_image" else len(slots), slot)
        if binding.dynamic:
            (name, block), *others = linked.interface.feeds(binding)
            feeds.append(Feed(name, block, [Feed(*other) for other in others]))
        first += binding.resource.count
    return Program(kind, linked, samplers, slots, feeds)


class GraphicsVariants:
    def __init__(self, linked: Linked, blend: Any, **state: Any) -> None:
        self.linked = linked
        stages = {module.stage: module for module in linked.modules}
        self.raster = raster_state(linked.context, stages, **state)
        self.per_attachment = isinstance(blend, tuple | list)
        self.blends = [blend_state(one) for one in (blend if self.per_attachment else [blend])]
        outputs = stages["fragment"].outputs if "fragment" in stages else ()
        self.outputs = {output.location + slot: output for output in outputs for slot in range(output.slots)}
        self.written: Counter[int] = Counter()  # for each location, a bit for each channel
        for output in outputs:
            for slot in range(output.slots):
                self.written[output.location + slot] |= ((1 << output.components) - 1) << output.component
        if self.raster.alpha_to_coverage and not (self.written[0] & _ALPHA and self.outputs[0].kind == "f"):
            raise UsageError(f"{linked.label} has alpha_to_coverage, so it needs a vec4 output at location 0.")
        self.variants: dict[object, Variant] = {}

    def variant(self, targets: Targets, per_vertex: tuple[Row, ...], per_instance: tuple[Row, ...]) -> Variant:
        key = (targets, per_vertex, per_instance)
        if (found := self.variants.get(key)) is None:
            found = self.variants.setdefault(key, self._compile(targets, per_vertex, per_instance))
        return found

    def _compile(self, targets: Targets, per_vertex: tuple[Row, ...], per_instance: tuple[Row, ...]) -> Variant:
        linked, raster = self.linked, self.raster
        layout = vertex_layout(linked.context, linked.support, linked.modules[0], per_vertex, per_instance)
        blends = self._blends(targets)
        if raster.stencil and not targets.stencil:
            raise UsageError(f"{linked.label} tests stencil, but the pass has no stencil attachment.")
        if not targets.depth:
            raster = raster._replace(depth_compare=None, depth_write=False)
        state = (raster, targets, blends, layout.buffers, layout.attributes)
        stages = linked.stages_for(max(len(targets.colors), raster.alpha_to_coverage))

        def make(cache: Handle) -> Handle:
            made: Handle = pipelines.graphics_pipeline(cache, linked.layout, stages, *state, linked.name)
            return made

        return Variant(
            "graphics",
            linked.compile(state, make),
            linked.layout,
            layout.steps,
            raster.depth_write or writes_stencil(raster),
        )

    def _blends(self, targets: Targets) -> list[dict[str, int]]:
        label = self.linked.label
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
            if blend["blendEnable"] and not self.linked.support.allows(format, "blend"):
                raise UnsupportedError(
                    f"{label} blends into {format}, which this device can't do. Give that attachment blend=None."
                )
            blends.append(blend)
        if any(blend != blends[0] for blend in blends) and "independentBlend" not in self.linked.context.features:
            raise UnsupportedError(f"{label} treats its attachments differently, which this device can't do.")
        return blends
