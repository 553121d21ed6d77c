"""Joins the stages of a pipeline: one list of bindings, one push block, and the checks against the device.

Bindings are matched between stages by name, and renumbered into set 0. So the numbers in a shader never clash, and a
draw binds one set.
"""

from __future__ import annotations

import hashlib
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pumice.arguments import check_bits, check_float
from pumice.errors import ShaderError, UnsupportedError, UsageError, shown, suggest
from pumice.pipelines.requirements import check_requirements, stores_feature
from pumice.shaders import cache, compiler, edits
from pumice.shaders.blocks import Block, merge
from pumice.shaders.constants import Constant
from pumice.shaders.module import Module, Resource
from pumice.stages import STAGES
from pumice.submission.submitter import Submitter
from pumice.vulkan import pipelines
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.descriptors import MAX_DYNAMIC, LayoutBinding, PipelineLayout, SetLayout

_COUNTED_AS = {
    "sampler": ["Samplers"],
    "combined": ["Samplers", "SampledImages"],
    "sampled_image": ["SampledImages"],
    "uniform_texel": ["SampledImages"],
    "storage_image": ["StorageImages"],
    "storage_texel": ["StorageImages"],
    "uniform": ["UniformBuffers"],
    "storage": ["StorageBuffers"],
}


@dataclass
class Binding:
    """A resource as all the stages see it."""

    resource: Resource
    stages: dict[str, Resource]
    dynamic: bool = False  # a uniform block that the ring can feed

    def layout(self) -> LayoutBinding:
        kind = "dynamic_uniform" if self.dynamic else self.resource.kind
        return LayoutBinding(kind, self.resource.count, sum(STAGES[stage].bit for stage in self.stages))


class Linked:
    """A pipeline's shaders, joined and checked, with their layout: all of it but the fixed state."""

    def __init__(self, submitter: Submitter, shaders: Mapping[str, Any], constants: Any, name: str | None) -> None:
        self.context, self.support, self.name = submitter.context, submitter.support, name
        context = self.context
        context.ensure()
        if not isinstance(constants, Mapping | None):
            raise TypeError(f"constants takes a dict by name or id, not {shown(constants)}.")
        self.modules = [compiler.load(shader, stage, constants) for stage, shader in shaders.items()]
        self.label = f'"{name}"' if name else " + ".join(module.label for module in self.modules)
        self.constants = _constants(self.modules, constants or {})
        for module in self.modules:
            check_requirements(context, module)
        for producer, consumer in pairwise(self.modules):
            _check_interface(producer, consumer)

        self.bindings = _bindings(self.modules)
        self.names = list(dict.fromkeys(r.name for module in self.modules for r in _declared(module)))
        self._check_counts()
        blocks = [b for b in self.bindings.values() if b.resource.kind == "uniform" and not b.resource.is_array]
        for binding in blocks[: min(MAX_DYNAMIC, context.limits["maxDescriptorSetUniformBuffersDynamic"])]:
            binding.dynamic = True

        self.push, pushing = _push(self.modules)
        size = (self.push.size + 3) // 4 * 4 if self.push else 0
        if size > context.limits["maxPushConstantsSize"]:
            raise UnsupportedError(
                f"{self.label} has {size} bytes of push constants, and this device allows "
                f"{context.limits['maxPushConstantsSize']}. 128 works everywhere; put the rest in a uniform block."
            )
        context.collect()
        self.layout = PipelineLayout(
            context, [SetLayout(context, [binding.layout() for binding in self.bindings.values()])], pushing, size
        )
        numbers = {name: number for number, name in enumerate(dict.fromkeys([*self.bindings, *self.names]))}
        codes = [_code(context, module, numbers) for module in self.modules]
        self.stages = [self._stage(module, code) for module, code in zip(self.modules, codes, strict=True)]
        self._last_code = codes[-1]
        self._digest = hashlib.sha256(b"".join(codes) + repr(self.constants).encode()).hexdigest()

    def stages_for(self, attachments: int) -> list[pipelines.Stage]:
        """The stages for a pass with that many colour attachments."""
        last = self.modules[-1]
        if last.stage != "fragment" or all(output.location < attachments for output in last.outputs):
            return self.stages
        return [*self.stages[:-1], self._stage(last, edits.without_outputs(self._last_code, attachments))]

    def compile(self, state: object, make: Callable[[Handle], Handle]) -> Handle:
        """Makes a VkPipeline through a cache of its own on disk, which no other pipeline makes larger."""
        context = self.context
        key = f"pipeline {context.adapter.uuid.hex()} {context.adapter.driver} {self._digest} {state}"
        stored = cache.fetch(key)
        compiled = pipelines.pipeline_cache(context, stored or b"")
        made = make(compiled)
        if stored is None:
            cache.store(key, pipelines.pipeline_cache_data(compiled))
        return made

    def _stage(self, module: Module, code: bytes) -> pipelines.Stage:
        entries = values = b""
        for constant in module.constants.values():
            if (value := self.constants[module.stage].get(constant.id)) is not None:
                entries += struct.pack("IIN", constant.id, len(values), constant.dtype.itemsize)
                values += np.array(value, constant.dtype).tobytes()
        shader = pipelines.shader_module(self.context, code, self.name)
        return pipelines.Stage(STAGES[module.stage].bit, shader, module.entry.encode(), entries, values)

    def _check_counts(self) -> None:
        limits = self.context.limits
        counts: Counter[tuple[str, str]] = Counter()
        for binding in self.bindings.values():
            resource = binding.resource
            if resource.kind == "uniform" and resource.block and resource.block.size > limits["maxUniformBufferRange"]:
                raise UnsupportedError(
                    f"The uniform block `{resource.name}` has {resource.block.size:,} bytes, and this device allows "
                    f"{limits['maxUniformBufferRange']:,}. Make it a storage buffer."
                )
            for kind in _COUNTED_AS[resource.kind]:
                counts[f"maxDescriptorSet{kind}", ""] += resource.count
                for stage in binding.stages:
                    counts[f"maxPerStageDescriptor{kind}", stage] += resource.count
            for stage in binding.stages:
                counts["maxPerStageResources", stage] += resource.count
        for (limit, _), count in counts.items():
            if count > limits[limit]:
                raise UnsupportedError(
                    f"{self.label} binds {count:,} resources, and this device's {limit} is {limits[limit]:,}."
                )


def _code(context: Context, module: Module, numbers: Mapping[str, int]) -> bytes:
    code = module.renumbered(numbers)
    if module.unused_inputs:
        code = edits.without_inputs(code, module.unused_inputs)
    if module.stage != "compute" and stores_feature(module) not in context.features:
        code = edits.read_only(code, module.unwritten)
    return code


def _declared(module: Module) -> list[Resource]:
    return sorted(module.resources, key=lambda resource: (resource.set, resource.binding))


def _push(modules: list[Module]) -> tuple[Block | None, int]:
    """The push constants of all the stages as one block, and the bits of the stages that have any."""
    block, stages = None, 0
    for module in modules:
        if module.push and module.push.size:
            block = module.push if block is None else merge(block, module.push)
            stages |= STAGES[module.stage].bit
    return block, stages


def _bindings(modules: list[Module]) -> dict[str, Binding]:
    """The resources that some instruction uses."""
    bindings: dict[str, Binding] = {}
    for module in modules:
        for resource in filter(lambda resource: resource.used, _declared(module)):
            if not resource.count:
                raise UnsupportedError(
                    f"`{resource.name}` in {module.label} is an array without a length. Give it one."
                )
            binding = bindings.setdefault(resource.name, Binding(resource, {}))
            known = binding.resource
            facts = ("kind", "count", "view_kind", "multisampled", "sample_kind")
            if any(getattr(known, fact) != getattr(resource, fact) for fact in facts):
                raise ShaderError(
                    f"`{resource.name}` has one type in {module.label} and another in an earlier stage. "
                    "Declare it the same way in both, or give them different names."
                )
            if known.block and resource.block and known.block != resource.block:
                larger = max(known.block, resource.block, key=lambda block: block.size)
                block = merge(known.block, resource.block) if resource.kind == "uniform" else larger
                binding.resource = replace(known, block=block)
            binding.stages[module.stage] = resource
    return bindings


def _constants(modules: list[Module], given: Mapping[Any, Any]) -> dict[str, dict[int, Any]]:
    """For each stage, the values of its specialization constants by id."""
    values: dict[str, dict[int, Any]] = {module.stage: {} for module in modules}
    for key, value in given.items():
        found = [(m, c) for m in modules for name, c in m.constants.items() if key in (name, c.id)]
        if not found:
            names = [name for module in modules for name in module.constants]
            raise UsageError(f"The shaders have no specialization constant {shown(key)}.{suggest(key, names)}")
        for module, constant in found:
            values[module.stage][constant.id] = _constant(f"The constant {key!r}", value, constant)
    return values


def _constant(parameter: str, value: Any, constant: Constant) -> float:
    if constant.dtype.kind == "f":
        largest = float(np.finfo(constant.dtype).max)
        return float(check_float(parameter, value, -largest, largest))
    return check_bits(
        parameter,
        int(value) if isinstance(value, np.bool_) else value,
        8 * constant.dtype.itemsize,
        constant.dtype.kind == "i",
    )


def _check_interface(producer: Module, consumer: Module) -> None:
    given = {
        (output.location + slot, output.component + lane): (output.kind, output.bits)
        for output in producer.outputs
        for slot in range(output.slots)
        for lane in range(output.components)
    }
    for wanted in consumer.inputs:
        lanes = range(wanted.component, wanted.component + wanted.components)
        places = [(wanted.location + slot, lane) for slot in range(wanted.slots) for lane in lanes]
        if wanted.used and any(given.get(place) != (wanted.kind, wanted.bits) for place in places):
            raise ShaderError(
                f"{consumer.label} takes `{wanted.name}` at location {wanted.location}, but {producer.label} has no "
                "output of that type there."
            )
