"""Pipeline layouts and descriptor sets.

A `DescriptorSet` is only its contents. It gets a VkDescriptorSet when a list that uses it is submitted, and equal
contents get the same one, from a cache in their layout. Contents name their objects by serial number as well as by
handle, since handles are reused. So the cache holds nothing alive, and an entry for a dead object is never found.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.structs import Descriptor, DescriptorWrites

from pumice.vulkan.context import Context, Handle

if TYPE_CHECKING:
    from pumice.vulkan.table_set import TableLayout, TableSet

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
    "acceleration_structure": vk.DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR,
}
MAX_DYNAMIC = 16  # what the encoder has room for
# The cache has two generations. The recent one becomes the older after so many batches, or with so many entries,
# after one. So a batch never pushes out its own sets.
GENERATION_SIZE = cython.declare(cython.Py_ssize_t, 2048)
GENERATION_AGE = cython.declare(uint64_t, 16)
MOST_IDLE = cython.declare(cython.Py_ssize_t, 2048)  # a generation, so that one that ends serves the next


class LayoutBinding(NamedTuple):
    """One binding of a set layout. Its number is its place there."""

    kind: str
    length: int
    stages: int


@cython.no_gc
@cython.cclass
class Allocation:
    """One VkDescriptorSet. Sets are reused and never freed, so pools can't fragment. A pool dies with its last set."""

    handle: int
    ring: int  # the serial of the uniform ring's buffer that it points at, or 0
    batch: int  # the last that used it
    pool: Handle
    idle: list[tuple[Handle, int]]

    def __dealloc__(self) -> None:
        if self.idle is not None and len(self.idle) < MOST_IDLE:
            self.idle.append((self.pool, self.handle))


@cython.no_gc
@cython.cclass
class SetLayout:
    count: int  # of descriptors
    writes: DescriptorWrites  # one for each descriptor
    recent_since: int
    pool_sets: int

    def __init__(self, context: Context, bindings: Sequence[LayoutBinding]) -> None:
        self.context, self.bindings = context, tuple(bindings)
        self.idle: list[tuple[Handle, int]] = []
        self.recent: dict[bytes, Allocation] = {}
        self.older: dict[bytes, Allocation] = {}

        storage: bytearray = bytearray(sizeof(vk.DescriptorSetLayoutBinding) * len(bindings))
        info = vk.new_DescriptorSetLayoutCreateInfo()
        info.pBindings = cast(pointer[vk.DescriptorSetLayoutBinding], cast(cython.p_char, storage))
        write = vk.new_WriteDescriptorSet()
        write.descriptorCount = 1
        for kind, length, stages in self.bindings:
            binding = info.pBindings + info.bindingCount
            binding.binding = write.dstBinding = info.bindingCount
            binding.descriptorType = write.descriptorType = TYPES[kind]
            binding.descriptorCount, binding.stageFlags = length, stages
            for write.dstArrayElement in range(length):
                self.count = extend(address(self.writes), 1) + 1
                self.writes.at[self.count - 1] = write
            info.bindingCount += 1
        made: uint64_t = 0
        context.ensure()
        result = context.api.CreateDescriptorSetLayout(context.handle, address(info), NULL, address(made))
        context.check(result, "make a descriptor set layout")
        self.owned = context.own(vk.OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, made, None)

    def __dealloc__(self) -> None:
        free(self.writes.at)

    def find(self, wanted: DescriptorSet, ring: Handle | None, batch: uint64_t) -> Allocation | None:
        """The VkDescriptorSet with those contents, or None if a resource's handles are dead, so no command uses it."""
        ring_serial: uint64_t = ring.serial if wanted.in_ring and ring is not None else 0
        found: Allocation | None = self.recent.get(wanted.contents)
        if found is not None and found.ring == ring_serial:
            return found
        found = self.older.pop(wanted.contents, None)
        if found is None or found.ring != ring_serial:
            resource: ResourceState
            for resource in wanted.resources:
                if resource.ledger.closed and not resource.ledger.pins:
                    return None
            if wanted.in_ring and ring is None:
                return None
            if batch >= self.recent_since + (1 if len(self.recent) >= GENERATION_SIZE else GENERATION_AGE):
                self.older, self.recent, self.recent_since = self.recent, {}, batch
            found = self._write(wanted.contents, ring)
            found.ring = ring_serial
        self.recent[wanted.contents] = found
        return found

    def _write(self, contents: bytes, ring: Handle | None) -> Allocation:
        while not self.idle:
            self._add_pool()
        made: Allocation = Allocation.__new__(Allocation)
        made.pool, made.handle = self.idle.pop()
        made.idle = self.idle

        in_ring = cython.declare(vk.DescriptorBufferInfo[16])
        unplaced: pointer[vk.DescriptorBufferInfo] = in_ring
        descriptors = cast(pointer[Descriptor], PyBytes_AS_STRING(contents))
        chained: list[bytearray] | None = None
        for index in range(self.count):
            write: pointer[vk.WriteDescriptorSet] = self.writes.at + index
            write.dstSet = made.handle
            write.pBufferInfo = address(descriptors[index].info.buffer)
            write.pImageInfo = address(descriptors[index].info.image)
            write.pTexelBufferView = address(descriptors[index].info.texels)
            dynamic: cython.bint = write.descriptorType == vk.DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC
            if dynamic and not write.pBufferInfo.buffer and ring is not None:
                unplaced[0] = vk.DescriptorBufferInfo(ring.value, 0, write.pBufferInfo.range)
                write.pBufferInfo = unplaced
                unplaced += 1
            elif write.descriptorType == vk.DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR:
                chained = chained or []
                chained.append(_chain_structure(write, address(descriptors[index].info.structure)))
        self.context.ensure()
        self.context.api.UpdateDescriptorSets(self.context.handle, self.count, self.writes.at, 0, NULL)
        return made

    def _add_pool(self) -> None:
        context: Context = self.context
        sets: uint32_t = max(1, min(max(4, 2 * self.pool_sets), 256, 16384 // self.count))
        totals: Counter[int] = Counter()
        for kind, length, _ in self.bindings:
            totals[TYPES[kind]] += length
        sizes = cython.declare(vk.DescriptorPoolSize[16])
        info = vk.new_DescriptorPoolCreateInfo()
        info.maxSets, info.pPoolSizes = sets, sizes
        for descriptor_type, count in totals.items():
            sizes[info.poolSizeCount] = vk.DescriptorPoolSize(descriptor_type, count * sets)
            info.poolSizeCount += 1

        layouts = cython.declare(uint64_t[256])
        made = cython.declare(uint64_t[256])
        for index in range(sets):
            layouts[index] = self.owned.value
        request = vk.new_DescriptorSetAllocateInfo()
        request.descriptorSetCount, request.pSetLayouts = sets, layouts
        context.ensure()
        result = context.api.CreateDescriptorPool(context.handle, address(info), NULL, address(request.descriptorPool))
        context.check(result, "make a descriptor pool")
        pool = context.own(vk.OBJECT_TYPE_DESCRIPTOR_POOL, request.descriptorPool, None)
        result = context.api.AllocateDescriptorSets(context.handle, address(request), made)
        context.check(result, "make descriptor sets")
        self.pool_sets = sets
        self.idle += [(pool, made[index]) for index in range(sets)]


@cython.cfunc
def _chain_structure(write: pointer[vk.WriteDescriptorSet], handle: pointer[uint64_t]) -> bytearray:
    """Returns the memory that the write now points to."""
    storage: bytearray = bytearray(sizeof(vk.WriteDescriptorSetAccelerationStructureKHR))
    extra = cast(pointer[vk.WriteDescriptorSetAccelerationStructureKHR], cast(cython.p_char, storage))
    extra[0] = vk.new_WriteDescriptorSetAccelerationStructureKHR()
    extra.accelerationStructureCount, extra.pAccelerationStructures, write.pNext = 1, handle, extra
    return storage


@cython.no_gc
@cython.cclass
class PipelineLayout:
    def __init__(
        self, context: Context, sets: Sequence[SetLayout | TableLayout], push_stages: uint32_t, push_size: uint32_t
    ) -> None:
        self.sets, self.push_stages = tuple(sets), push_stages
        handles = cython.declare(uint64_t[32])
        push: vk.PushConstantRange = vk.PushConstantRange(push_stages, 0, push_size)
        info = vk.new_PipelineLayoutCreateInfo()
        info.pSetLayouts, info.pushConstantRangeCount, info.pPushConstantRanges = handles, push_size > 0, address(push)
        for layout in self.sets:
            handles[info.setLayoutCount] = layout.owned.value
            info.setLayoutCount += 1
        made: uint64_t = 0
        context.ensure()
        result = context.api.CreatePipelineLayout(context.handle, address(info), NULL, address(made))
        context.check(result, "make a pipeline layout")
        self.owned = context.own(vk.OBJECT_TYPE_PIPELINE_LAYOUT, made, None)


@cython.no_gc
@cython.freelist(32)
@cython.cclass
class DescriptorSet:
    layout: SetLayout
    contents: bytes  # a Descriptor for each element of each binding, fixed before the set is first used
    resources: list[ResourceState]
    keep: list[object]  # the other objects that it points to
    tables: list[TableSet] | None  # the sets that follow it
    in_ring: bool  # it has a uniform block with no buffer, which is in the uniform ring
    handle: int  # its VkDescriptorSet in the batch that is being encoded
    kept_by: int  # the last stream that took hold of it

    def descriptors(self) -> pointer[Descriptor]:
        first: pointer[Descriptor] = cast(pointer[Descriptor], PyBytes_AS_STRING(self.contents))
        return first


def new_set(layout: SetLayout) -> DescriptorSet:
    made: DescriptorSet = DescriptorSet.__new__(DescriptorSet)
    made.layout, made.resources, made.keep = layout, [], []
    made.contents = PyBytes_FromStringAndSize(NULL, layout.count * sizeof(Descriptor))
    memset(made.descriptors(), 0, layout.count * sizeof(Descriptor))
    return made
