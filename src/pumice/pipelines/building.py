"""Builds pipelines. A graphics one compiles a variant for each kind of pass and of vertices that it meets."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from pumice import formats
from pumice.errors import ShaderError, UnsupportedError, UsageError
from pumice.pipelines.fixed_state import blend_constant, blend_state, has_factor, raster_state, require, writes_stencil
from pumice.pipelines.layout import Linked
from pumice.pipelines.program import Feed, Program, Variant
from pumice.pipelines.slots import Slot
from pumice.pipelines.vertex_input import Row, VertexLayout, check_formats, vertex_layout
from pumice.resources.sampler import Samplers
from pumice.shaders.layouts import Varying
from pumice.shaders.module import Module
from pumice.stages import STAGES
from pumice.vulkan import pipelines
from pumice.vulkan.context import Handle
from pumice.vulkan.pipelines import Targets

_COMPUTE = STAGES["compute"].bit
_ALPHA = 1 << "rgba".index("a")
_MULTIVIEW = {
    "tess_control": "multiviewTessellationShader",
    "geometry": "multiviewGeometryShader",
    "mesh": "multiviewMeshShader",
}


def compute_program(linked: Linked, samplers: Samplers) -> Program:
    size = _workgroup(linked, linked.modules[0])
    subgroups = _subgroups(linked)
    program = new_program("compute", linked, samplers)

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
    program = new_program("graphics", linked, samplers)
    program.set_graphics(GraphicsVariants(linked, **state).variant)
    return program


def _workgroup(linked: Linked, module: Module) -> tuple[int, int, int]:
    """The local size of a compute, task or mesh shader, once the device is known to have room for it."""
    limits, stage = linked.context.limits, module.stage.title()
    size = module.local_size
    largest, total = tuple(limits[f"max{stage}WorkGroupSize"]), limits[f"max{stage}WorkGroupInvocations"]
    if not min(size) or math.prod(size) > total or any(n > most for n, most in zip(size, largest, strict=True)):
        raise UnsupportedError(
            f"{linked.label} has a local size of {size}. This device allows {largest}, and {total} in all."
        )
    if module.shared_bytes > (most := limits[f"max{stage}SharedMemorySize"]):
        raise UnsupportedError(
            f"{linked.label} has {module.shared_bytes:,} bytes of shared memory, and this device allows {most:,}."
        )
    return size


def _mesh_limits(linked: Linked, stages: dict[str, Module]) -> tuple[int, ...]:
    """Checks the task and mesh shaders, and returns the most groups of a draw: along x, y and z, and in all."""
    limits, mesh, task = linked.context.limits, stages["mesh"], stages.get("task")
    if mesh.payload_bytes and (task is None or task.payload_bytes != mesh.payload_bytes):
        raise ShaderError(f"{mesh.label} takes a payload of {mesh.payload_bytes:,} bytes, which no task shader gives.")
    for module in filter(None, (task, mesh)):
        _workgroup(linked, module)
        together = f"max{module.stage.title()}PayloadAndSharedMemorySize"
        for limit, size in (("maxTaskPayloadSize", 0), (together, module.shared_bytes)):
            if module.payload_bytes + size > limits[limit]:
                raise UnsupportedError(
                    f"{module.label} has a payload of {module.payload_bytes:,} bytes, which is too large for this "
                    f"device's {limit} of {limits[limit]:,}."
                )
    first = "Task" if task else "Mesh"
    return *limits[f"max{first}WorkGroupCount"], limits[f"max{first}WorkGroupTotalCount"]


def _check_second_source(linked: Linked, blends: list[dict[str, int]], outputs: list[Varying]) -> bool:
    """Whether it blends two sources. `outputs` are those with an index of 1."""
    if not any(has_factor(blend, "src1") for blend in blends):
        if outputs:
            raise UsageError(
                f"The output `{outputs[0].name}` of {linked.label} is for dual-source blending, but no factor takes "
                "it. Give it a Blend with one such as 'src1_color'."
            )
        return False
    require(linked.context, "Dual-source blending", "dualSrcBlend")
    needed = (
        4 if any(has_factor(blend, "src1_alpha") or has_factor(blend, "src1", ["Alpha"]) for blend in blends) else 3
    )
    if not any(output.location == 0 and output.kind == "f" and output.components >= needed for output in outputs):
        raise UsageError(f"{linked.label} blends by src1, so it needs `layout(location = 0, index = 1) out vec4`.")
    return True


def new_program(kind: str, linked: Linked, samplers: Samplers) -> Program:
    slots: list[Slot] = []
    feeds: list[Feed] = []
    first = 0
    for binding in linked.bindings.values():
        slot = Slot(linked.context, binding, first, len(feeds) if binding.dynamic else -1)
        if binding.name in linked.tables:
            slot.take_tables(linked.tables, binding)
        # Storage images go first, since they decide the layout in which the same image is sampled.
        slots.insert(0 if binding.resource.kind == "storage_image" else len(slots), slot)
        if binding.dynamic:
            (name, block), *others = linked.interface.feeds(binding)
            feeds.append(Feed(name, block, [Feed(*other) for other in others]))
        first += binding.resource.count
    return Program(kind, linked, samplers, slots, feeds)


class GraphicsVariants:
    def __init__(self, linked: Linked, blend: Any, vertex_formats: Any, **state: Any) -> None:
        self.linked, context = linked, linked.context
        self.stages = stages = {module.stage: module for module in linked.modules}
        self.per_attachment = isinstance(blend, tuple | list)
        blends = list(blend) if self.per_attachment else [blend]
        self.blends = [blend_state(one) for one in blends]
        self.raster = raster_state(context, stages, blend_constant=blend_constant(context, blends), **state)
        self.vertex_formats = check_formats(stages.get("vertex"), vertex_formats)
        self.most_groups = _mesh_limits(linked, stages) if "mesh" in stages else None
        declared = stages["fragment"].outputs if "fragment" in stages else ()
        self.dual_source = _check_second_source(linked, self.blends, [output for output in declared if output.index])
        outputs = [output for output in declared if not output.index]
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
        if "vertex" in self.stages:
            layout = vertex_layout(
                linked.context, linked.support, self.stages["vertex"], self.vertex_formats, per_vertex, per_instance
            )
        elif per_vertex or per_instance:
            raise UsageError(f"{linked.label} has a mesh shader, which takes no vertices. Use it with draw_mesh.")
        else:
            layout = VertexLayout([], [], [])
        self._check_views(targets.view_mask.bit_count())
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

        variant = Variant(
            "graphics",
            linked.compile(state, make),
            linked.layout,
            layout.steps,
            raster.depth_write or writes_stencil(raster),
        )
        variant.most_groups = self.most_groups
        return variant

    def _check_views(self, views: int) -> None:
        """`views` is 0 without multiview."""
        context = self.linked.context
        for module in self.stages.values():
            if module.reads_view_index and not views:
                raise UsageError(f"{module.label} reads gl_ViewIndex, so its pass needs multiview=True.")
            if module.writes_layer and views:
                raise UsageError(f"{module.label} sets gl_Layer, but with multiview each view has its own layer.")
            if views and module.stage in _MULTIVIEW:
                require(context, f"Multiview with a {module.stage} shader", _MULTIVIEW[module.stage])
        if "mesh" in self.stages and views > (most := context.limits["maxMeshMultiviewViewCount"]):
            raise UnsupportedError(
                f"This pass has {views} views, and this device's maxMeshMultiviewViewCount is {most}."
            )

    def _blends(self, targets: Targets) -> list[dict[str, int]]:
        label, most = self.linked.label, self.linked.context.limits["maxFragmentDualSrcAttachments"]
        if self.dual_source and max(self.outputs, default=0) >= most < len(targets.colors):
            raise UnsupportedError(f"{label} blends two sources, which this device does for {most} output at most.")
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
            elif has_factor(blend, "src_alpha", ["Color"]) and not self.written[index] & _ALPHA:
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
