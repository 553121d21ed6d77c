"""Joins the stages of a pipeline: one list of bindings, one push block, and the checks against the device.

Bindings are renumbered into set 0. So the numbers in a shader never clash, and a draw binds one set.
"""

from __future__ import annotations

import hashlib
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pumice.errors import ShaderError, UnsupportedError, UsageError, shown, suggest
from pumice.pipelines.interface import Binding, Interface
from pumice.pipelines.requirements import check_requirements, stores_feature
from pumice.pipelines.specialization import Constants, check_known, values_by_id
from pumice.pipelines.table_layouts import COUNTED_AS, table_layouts
from pumice.shaders import cache, compiler, edits
from pumice.shaders.array_packing import ArrayPacker
from pumice.shaders.binary import is_spirv
from pumice.shaders.blocks import Block, merge
from pumice.shaders.module import Module
from pumice.shaders.source import Files, Source
from pumice.stages import STAGES
from pumice.submission.submitter import Submitter
from pumice.vulkan import pipelines
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.descriptors import MAX_DYNAMIC, LayoutBinding, PipelineLayout, SetLayout

MOST_PIPELINES = 64


class Request(NamedTuple):
    """All that a user says about a pipeline but its fixed state, checked."""

    sources: tuple[Source, ...]
    constants: Constants
    subgroup_size: int | None
    name: str | None
    reloaded: bool = False  # then the shaders may have dropped some of the constants


class Linked:
    """A pipeline's shaders, joined and checked, with their layout: all of it but the fixed state.

    Pipelines that are made from equal requests share one. `files` gains what was read, even if linking fails.
    """

    def __init__(self, submitter: Submitter, request: Request, files: Files) -> None:
        self.context, self.support, self.name, self.files = submitter.context, submitter.support, request.name, files
        self._array_packers: dict[str, ArrayPacker] = {}
        context, sources = self.context, request.sources
        context.ensure()
        self.modules = [compiler.load(source, source.stage, request.constants, files) for source in sources]
        self.label = f'"{self.name}"' if self.name else " + ".join(module.label for module in self.modules)
        contents = [source.content if source.path is None else files[source.path] for source in sources]
        if sources[0].defines and all(isinstance(each, bytes) and is_spirv(each) for each in contents):
            raise UsageError(f"{self.label} is SPIR-V, which has no macros for defines=. Use constants=.")
        if not request.reloaded:
            check_known(self.modules, request.constants, [*contents, *files.values()])
        self.subgroup_size = request.subgroup_size
        self._constants = {module: values_by_id(module, request.constants) for module in self.modules}
        for module in self.modules:
            check_requirements(context, module)
            _check_printing(context, module)
        # Some shaders have defaults that are never meant to run. They can be loaded and looked at, but not used.
        self.refusal = next((_empty_array(module) for module in self.modules if module.has_empty_array), None)
        if self.refusal and (request.constants or request.reloaded):
            raise UsageError(self.refusal)
        for producer, consumer in pairwise(self.modules):
            _check_interface(producer, consumer)

        self.interface = Interface(self.modules, self.label)
        self.bindings, self.names = self.interface.bindings, self.interface.names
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
        self.tables = table_layouts(context, self.label, list(self.bindings.values()))
        self.layout = PipelineLayout(context, [self.new_set_layout(), *self.tables.values()], pushing, size)
        codes = [_code(context, module, self.interface.numbers(module.stage)) for module in self.modules]
        self.stages = [self._stage(module, code) for module, code in zip(self.modules, codes, strict=True)]
        self._last_code = codes[-1]
        settled = [list(self._constants.values()), [module.entry for module in self.modules]]
        self._digest = hashlib.sha256(b"".join(codes) + repr(settled).encode()).hexdigest()
        self._pipelines: dict[str, Handle] = {}

    def new_set_layout(self) -> SetLayout:
        """Each pipeline has its own, so that its descriptor pools go when it does. Equal layouts are compatible."""
        self.context.collect()
        return SetLayout(
            self.context, [_layout(binding) for binding in self.bindings.values() if binding.resource.count]
        )

    def array_packer(self, name: object) -> ArrayPacker:
        """For the push constants or a buffer's block, by any of its names."""
        if isinstance(name, str) and name in self._array_packers:
            return self._array_packers[name]
        blocks = {self.push.name: self.push} if self.push else {}
        blocks |= self.interface.blocks()
        if not isinstance(name, str) or name not in blocks:
            raise UsageError(f"{self.label} has no block {shown(name)}.{suggest(name, blocks)}")
        return self._array_packers.setdefault(name, ArrayPacker(blocks[name]))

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
        if made := self._pipelines.get(key):
            return made
        stored = cache.fetch(key)
        compiled = pipelines.pipeline_cache(context, stored or b"")
        made = make(compiled)
        if stored is None:
            cache.store(key, pipelines.pipeline_cache_data(compiled))
        if len(self._pipelines) < MOST_PIPELINES:
            self._pipelines[key] = made
        return made

    def _stage(self, module: Module, code: bytes) -> pipelines.Stage:
        entries = values = b""
        for constant in module.constants.values():
            if (value := self._constants[module].get(constant.id)) is not None:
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
            for kind in COUNTED_AS[resource.kind]:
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


def _code(context: Context, module: Module, numbers: Mapping[str, tuple[int, int]]) -> bytes:
    code = module.renumbered(numbers)
    if module.unused_inputs:
        code = edits.without_inputs(code, module.unused_inputs)
    if STAGES[module.stage].pipeline == "graphics" and stores_feature(module) not in context.features:
        code = edits.read_only(code, module.unwritten)
    return code


def _layout(binding: Binding) -> LayoutBinding:
    kind = "dynamic_uniform" if binding.dynamic else binding.resource.kind
    return LayoutBinding(kind, binding.resource.count, sum(STAGES[stage].bit for stage in binding.stages))


def _push(modules: list[Module]) -> tuple[Block | None, int]:
    """The push constants of all the stages as one block, and the bits of the stages that have any."""
    block, stages = None, 0
    for module in modules:
        if module.push and module.push.size:
            block = module.push if block is None else merge(block, module.push)
            stages |= STAGES[module.stage].bit
    return block, stages


def _empty_array(module: Module) -> str:
    return (
        f"The specialization constants of {module.label} give an array a length below 1. Pass constants= for some of "
        f"{', '.join(module.constants)}."
    )


def _check_printing(context: Context, module: Module) -> None:
    if module.prints and not (context.instance.report and context.instance.report.prints):
        raise UsageError(
            f"{module.label} calls debugPrintfEXT, which would print nothing. Make the device with printf=True, or "
            "leave the call out."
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
