"""Ray-tracing pipelines: their shader groups, and the binding table that follows from the order of those."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pumice.arguments import as_tuple, check_int
from pumice.errors import UnsupportedError, UsageError
from pumice.pipelines.building import new_program
from pumice.pipelines.layout import Linked
from pumice.pipelines.program import Program, Variant
from pumice.resources.acceleration import binding_table_buffer
from pumice.resources.resource import backing_of
from pumice.resources.sampler import Samplers
from pumice.submission.submitter import Submitter
from pumice.vulkan import pipelines
from pumice.vulkan.context import Context, Handle

if TYPE_CHECKING:
    from pumice.shaders.source import ShaderLike


@dataclass(frozen=True)
class Hit:
    """A hit group. With an `intersection` shader it is for boxes, and otherwise for triangles."""

    closest: ShaderLike | None = None
    any: ShaderLike | None = None
    """Runs only for geometry that is not opaque."""
    intersection: ShaderLike | None = None


class Group(NamedTuple):
    """Places among the pipeline's shaders."""

    general: int | None = None
    closest: int | None = None
    any: int | None = None
    intersection: int | None = None


class Groups:
    """What a user says about the shaders, in the order of the binding table."""

    def __init__(self, context: Context, raygen: Any, miss: Any, hit: Any, callable: Any, depth: Any) -> None:
        context.ensure()
        if "rayTracingPipeline" not in context.features:
            raise UnsupportedError("A ray-tracing pipeline needs rayTracingPipeline, which this device lacks.")
        self.depth = check_int("depth", depth, 1)
        if self.depth > (most := context.limits["maxRayRecursionDepth"]):
            raise UnsupportedError(f"depth is {self.depth}, and this device's maxRayRecursionDepth is {most}.")
        self.shaders: list[tuple[str, Any]] = []
        self.raygen = [Group(self._add("raygen", raygen))]
        self.miss = [Group(self._add("miss", shader)) for shader in as_tuple(miss)]
        self.hit = [self._hit(each if isinstance(each, Hit) else Hit(each)) for each in as_tuple(hit)]
        self.callable = [Group(self._add("callable", shader)) for shader in as_tuple(callable)]
        self.regions = self.raygen, self.miss, self.hit, self.callable

    def _add(self, stage: str, shader: Any) -> int:
        self.shaders.append((stage, shader))
        return len(self.shaders) - 1

    def _hit(self, hit: Hit) -> Group:
        given = {"closest_hit": hit.closest, "any_hit": hit.any, "intersection": hit.intersection}
        return Group(None, *(None if shader is None else self._add(stage, shader) for stage, shader in given.items()))


def ray_program(linked: Linked, samplers: Samplers, submitter: Submitter, groups: Groups) -> Program:
    _check_calls(linked, groups)
    every = [group for region in groups.regions for group in region]
    handle = linked.compile(
        (every, groups.depth),
        lambda cache: pipelines.ray_tracing_pipeline(
            cache, linked.layout, linked.stages, every, groups.depth, linked.name
        ),
    )
    variant = Variant("ray tracing", handle, linked.layout)
    variant.table = BindingTable(submitter, linked, groups, handle)
    program = new_program("ray tracing", linked, samplers)
    program.set_compute(variant, (1, 1, 1))
    return program


def _check_calls(linked: Linked, groups: Groups) -> None:
    """A GPU that is sent past the end of its table, or of its stack, may fault."""
    for module in linked.modules:
        traces, callables = module.ray_calls
        if traces and module.stage != "raygen" and groups.depth < 2:
            raise UsageError(f"{module.label} traces rays of its own, so the pipeline needs depth=2 or more.")
        if groups.miss and (miss := max((trace.miss or 0 for trace in traces), default=0)) >= len(groups.miss):
            raise UsageError(f"{module.label} names miss shader {miss}, but miss= has only {len(groups.miss)}.")
        if callables and max(callables) >= len(groups.callable):
            raise UsageError(
                f"{module.label} calls shader {max(callables)}, but callable= has only {len(groups.callable)}."
            )


class BindingTable:
    """A region of one record has a stride of 0, so every index finds it. An empty one has a null record."""

    def __init__(self, submitter: Submitter, linked: Linked, groups: Groups, pipeline: Handle) -> None:
        self._label, self._hit = linked.label, groups.hit
        self._checked: object = None  # the instances of the last TLAS that was bound, which never change
        self._traces = {trace[:2] for module in linked.modules for trace in module.ray_calls.traces}
        self.command = "trace rays" if linked.name is None else f"trace rays {linked.label}"

        limits = linked.context.limits
        size, base = limits["shaderGroupHandleSize"], limits["shaderGroupBaseAlignment"]
        stride = _aligned(size, limits["shaderGroupHandleAlignment"])
        counts = [len(region) for region in groups.regions]
        handles = np.frombuffer(pipelines.group_handles(pipeline, sum(counts)), np.uint8).reshape(-1, size)
        lengths = [max(count, 1) * stride for count in counts]
        self.buffer = binding_table_buffer(submitter, base + sum(_aligned(length, base) for length in lengths))
        address = backing_of(self.buffer).device_address()
        data, start = np.zeros(self.buffer.size, np.uint8), -address % base
        self.regions = b""  # four VkStridedDeviceAddressRegionKHR
        for count, length in zip(counts, lengths, strict=True):
            data[start : start + length].reshape(-1, stride)[:count, :size], handles = handles[:count], handles[count:]
            step = stride if count > 1 or not self.regions else 0  # that of raygen must equal its size
            self.regions += struct.pack("3Q", address + start, step, length)
            start += _aligned(length, base)
        self.buffer.write(data)

    def check_instances(self, role: str, label: str, instances: Iterable[tuple[int, int, bool]]) -> None:
        """Each kind of instance has its hit group, its count of geometries, and whether those are boxes."""
        if instances is self._checked:
            return
        for first, geometries, has_boxes in instances if self._hit else ():
            for index in self._reached(first, geometries):
                if index >= len(self._hit):
                    raise UsageError(
                        f"An instance of {label}, bound as {role}, takes hit group {index}, but {self._label} has only "
                        f"{len(self._hit)}. That counts its hit_groups=, and the offset and stride of traceRayEXT."
                    )
                if has_boxes != (self._hit[index].intersection is not None):
                    raise UsageError(
                        f"An instance of {label}, bound as {role}, has {'boxes' if has_boxes else 'triangles'}, but "
                        f"hit group {index} has {'no' if has_boxes else 'an'} intersection shader. Set its hit_groups=."
                    )
        self._checked = instances

    def _reached(self, first: int, geometries: int) -> Sequence[int]:
        if len(self._hit) == 1 or first >= len(self._hit):
            return [first]
        known = [(offset, stride or 0) for offset, stride in self._traces if offset is not None]
        return [first + offset + stride * n for offset, stride in known for n in range(geometries if stride else 1)]


def _aligned(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment
