"""Pipeline layouts and descriptor sets. A pipeline has one set, since its bindings are renumbered into set 0."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import cython
from cython import NULL, address, cast
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.vulkan import vk

from pumice.vulkan.context import Context
from pumice.vulkan.memory import Block

TYPES = {
    "sampler": vk.DESCRIPTOR_TYPE_SAMPLER,
    "combined": vk.DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
    "sampled_image": vk.DESCRIPTOR_TYPE_SAMPLED_IMAGE,
    "storage_image": vk.DESCRIPTOR_TYPE_STORAGE_IMAGE,
    "uniform_texel": vk.DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER,
    "storage_texel": vk.DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER,
    "uniform": vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER,
    "dynamic_uniform": vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC,
    "storage": vk.DESCRIPTOR_TYPE_STORAGE_BUFFER,
}
MAX_DYNAMIC = 16  # what the encoder has room for


class Slot(NamedTuple):
    """One binding. Its number is its place in the layout."""

    kind: str
    length: int
    stages: int


class Descriptor(NamedTuple):
    """One element of a binding. A uniform block with no `buffer` is in the uniform ring."""

    buffer: int = 0
    offset: int = 0
    size: int = 0
    view: int = 0
    layout: int = 0
    sampler: int = 0


@cython.no_gc
@cython.cclass
class Layout:
    def __init__(self, context: Context, slots: Sequence[Any], push_stages: uint32_t, push_size: uint32_t) -> None:
        self.context, self.slots, self.push_stages, self.push_size = context, slots, push_stages, push_size
        self.pools: list[object] = []
        self.idle: list[int] = []  # sets are reused, never freed, so pools can't fragment
        storage: bytearray = bytearray(cython.sizeof(vk.DescriptorSetLayoutBinding) * len(slots))
        bindings = cast(cython.pointer[vk.DescriptorSetLayoutBinding], cast(cython.p_char, storage))
        info = vk.new_DescriptorSetLayoutCreateInfo()
        info.pBindings = bindings
        for slot in slots:
            binding = bindings + info.bindingCount
            binding.binding, binding.descriptorType = info.bindingCount, TYPES[slot.kind]
            binding.descriptorCount, binding.stageFlags = slot.length, slot.stages
            info.bindingCount += 1
        made: uint64_t = 0
        context.ensure()
        result = context.api.CreateDescriptorSetLayout(context.handle, address(info), NULL, address(made))
        context.check(result, "make a descriptor set layout")
        self.set_layout = context.own(vk.OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, made, None)

        push = vk.new_PushConstantRange()
        push.stageFlags, push.size = push_stages, push_size
        whole = vk.new_PipelineLayoutCreateInfo()
        whole.setLayoutCount, whole.pSetLayouts = 1, address(self.set_layout.value)
        whole.pushConstantRangeCount, whole.pPushConstantRanges = push_size > 0, address(push)
        result = context.api.CreatePipelineLayout(context.handle, address(whole), NULL, address(made))
        context.check(result, "make a pipeline layout")
        self.pipeline_layout = context.own(vk.OBJECT_TYPE_PIPELINE_LAYOUT, made, None)

    def take_set(self) -> uint64_t:
        while not self.idle:
            self._add_pool()
        return self.idle.pop()

    def _add_pool(self) -> None:
        context: Context = self.context
        totals: Counter[int] = Counter()
        for slot in self.slots:
            totals[TYPES[slot.kind]] += slot.length
        sets: uint32_t = max(1, min(4 << min(len(self.pools), 6), 16384 // totals.total()))
        sizes = cython.declare(vk.DescriptorPoolSize[16])
        info = vk.new_DescriptorPoolCreateInfo()
        info.maxSets, info.pPoolSizes = sets, sizes
        for kind, count in totals.items():
            sizes[info.poolSizeCount].type, sizes[info.poolSizeCount].descriptorCount = kind, count * sets
            info.poolSizeCount += 1
        layouts = cython.declare(uint64_t[256])
        made = cython.declare(uint64_t[256])
        for index in range(sets):
            layouts[index] = self.set_layout.value
        request = vk.new_DescriptorSetAllocateInfo()
        request.descriptorSetCount, request.pSetLayouts = sets, layouts
        context.ensure()
        result = context.api.CreateDescriptorPool(context.handle, address(info), NULL, address(request.descriptorPool))
        context.check(result, "make a descriptor pool")
        pool = context.own(vk.OBJECT_TYPE_DESCRIPTOR_POOL, request.descriptorPool, None)
        result = context.api.AllocateDescriptorSets(context.handle, address(request), made)
        context.check(result, "make descriptor sets")
        self.pools.append(pool)
        self.idle += [made[index] for index in range(sets)]


@cython.final
@cython.no_gc
@cython.cclass
class _Lease:
    """One VkDescriptorSet, which goes back to its layout when this dies."""

    layout: Layout
    handle: uint64_t

    def __dealloc__(self) -> None:
        if self.handle:
            self.layout.idle.append(self.handle)


@cython.no_gc
@cython.cclass
class DescriptorSet:
    """Immutable contents. If some are in the uniform ring, it is written at submit, and again when the ring moves."""

    handle: int
    ring_serial: int
    lease: object

    def __init__(
        self, layout: Layout, contents: Sequence[Any], keep: object, resources: Sequence[Any], in_ring: cython.bint
    ) -> None:
        self.layout, self.contents, self.keep, self.resources = layout, contents, keep, resources
        if contents and not in_ring:
            self._write(0)

    def point_at(self, ring: Block, former: list[object]) -> None:
        """Makes it use that block of the ring. A set that it replaces may be in flight, so it joins `former`."""
        if self.ring_serial != ring.buffer.serial:
            replaced = self.lease
            self._write(ring.buffer.value)
            self.ring_serial = ring.buffer.serial
            if replaced is not None:
                former.append(replaced)

    def _write(self, ring: uint64_t) -> None:
        context: Context = self.layout.context
        lease: _Lease = _Lease()
        lease.layout = self.layout
        lease.handle = self.layout.take_set()
        for resource in self.resources:
            if resource.gone:  # then no command uses this set, or ever can
                return
        buffer = vk.new_DescriptorBufferInfo()
        image = vk.new_DescriptorImageInfo()
        write = vk.new_WriteDescriptorSet()
        write.dstSet, write.descriptorCount = lease.handle, 1
        write.pBufferInfo, write.pImageInfo = address(buffer), address(image)
        write.pTexelBufferView = address(image.imageView)
        for slot, descriptors in zip(self.layout.slots, self.contents, strict=True):
            write.descriptorType, write.dstArrayElement = TYPES[slot.kind], 0
            for handle, offset, size, view, layout, sampler in descriptors:
                buffer.buffer, buffer.offset, buffer.range = handle or ring, offset, size
                image.imageView, image.imageLayout, image.sampler = view, layout, sampler
                context.ensure()
                context.api.UpdateDescriptorSets(context.handle, 1, address(write), 0, NULL)
                write.dstArrayElement += 1
            write.dstBinding += 1
        self.lease, self.handle = lease, lease.handle
