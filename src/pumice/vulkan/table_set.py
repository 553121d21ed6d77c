"""The descriptor set of a table.

A set can't change while the GPU may read it, and a change to a table must not wait. So the descriptors are kept on the
host, with a log of the slots that have changed, and there are a few versions of the VkDescriptorSet. A batch takes the
newest, or else brings an idle one up to date from the log. Callers hold the submit lock.
"""

from __future__ import annotations

import cython
from cython import NULL, address, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.sync.support import Words, extend, free_all
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.structs import DescriptorInfo, DescriptorInfos, DescriptorWrites

from pumice.sync.resource_state import ResourceState
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.queue import Queue

# With so many versions in flight, and so many descriptors in them, a submit waits for the oldest.
FEW_VERSIONS = cython.declare(cython.Py_ssize_t, 8)
MOST_DESCRIPTORS = cython.declare(cython.Py_ssize_t, 1 << 23)
# A layout keeps idle sets for other tables: a few of any size, or many small ones, as lists in `bind` make.
FEW_IDLE = cython.declare(cython.Py_ssize_t, 4)
MOST_IDLE = cython.declare(cython.Py_ssize_t, 1024)
SMALL = cython.declare(cython.Py_ssize_t, 64)
MOST_IF_ALWAYS_FULL = 1 << 17  # a million descriptors take lavapipe 15 ms
UNWRITTEN = cython.declare(cython.Py_ssize_t, -1)


@cython.no_gc
@cython.cclass
class TableLayout:
    """One array of up to `most` descriptors. Equal ones are compatible, so a set serves every pipeline that has one."""

    descriptor_type: int
    most: int
    always_full: bool

    def __init__(self, context: Context, descriptor_type: int32_t, most: uint32_t) -> None:
        self.always_full = context.faults.allocates_whole_tables
        most = min(most, MOST_IF_ALWAYS_FULL) if self.always_full else most
        self.descriptor_type, self.most = descriptor_type, most
        self.idle: dict[int, list[tuple[int, Handle, int]]] = {}  # lengths, pools and handles, by length if it is small
        binding: vk.DescriptorSetLayoutBinding = vk.new_DescriptorSetLayoutBinding()
        binding.descriptorType, binding.descriptorCount, binding.stageFlags = descriptor_type, most, vk.SHADER_STAGE_ALL
        # Update-after-bind is here for its limits, which on many devices are far higher.
        bits: uint32_t = vk.DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT | vk.DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT
        bits |= vk.DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT
        flags = vk.new_DescriptorSetLayoutBindingFlagsCreateInfo()
        flags.bindingCount, flags.pBindingFlags = 1, address(bits)
        info = vk.new_DescriptorSetLayoutCreateInfo()
        info.pNext, info.flags = address(flags), vk.DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT
        info.bindingCount, info.pBindings = 1, address(binding)
        made: uint64_t = 0
        context.ensure()
        result = context.api.CreateDescriptorSetLayout(context.handle, address(info), NULL, address(made))
        context.check(result, "make a descriptor set layout")
        self.owned = context.own(vk.OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, made, None)


@cython.no_gc
@cython.cclass
class Version:
    pool: Handle
    handle: int
    count: int
    idle: list[tuple[int, Handle, int]] | None  # its layout's
    most_idle: int
    applied: int  # how much of the log it has, or UNWRITTEN
    used_at: pointer[uint64_t]  # on each queue's timeline

    def __dealloc__(self) -> None:
        if self.idle is not None:
            self.idle.append((self.count, self.pool, self.handle))
            del self.idle[: -self.most_idle]

    def is_idle(self, queues: list[Queue]) -> cython.bint:
        queue: Queue
        for queue in queues:  # noqa: SIM110 (no closure)
            if min(self.used_at[queue.index], queue.submitted) > queue.completed:  # a submit may have failed
                return False
        return True


@cython.no_gc
@cython.cclass
class TableSet:
    state: ResourceState  # of its table
    empty: DescriptorInfo  # a null descriptor, which reads as zero
    needs: object  # what that points to
    slots: DescriptorInfos
    writes: DescriptorWrites
    changes: Words
    handle: int  # its VkDescriptorSet in the batch that is being encoded
    kept_by: int  # the last stream that took hold of it

    def __init__(self, layout: TableLayout) -> None:
        self.layout = layout
        self.versions: list[Version] = []  # the most recently used is last

    def __dealloc__(self) -> None:
        free_all(self.slots.at, self.writes.at, self.changes.at)

    def grow(self, count: cython.Py_ssize_t) -> None:
        for index in range(extend(address(self.slots), count - self.slots.count), count):
            self.slots.at[index] = self.empty
        self.versions, self.changes.count = [], 0  # submissions hold those that are in use

    def put(self, index: cython.Py_ssize_t, info: pointer[DescriptorInfo]) -> None:
        self.slots.at[index] = info[0]
        if self.slots.count == 1 and self.layout.owned.context.instance.messenger:
            self.versions = []  # the layer would take a replay to read what a lone slot held when it was encoded
        version: Version
        if self.changes.count >= 2 * self.slots.count:  # the older half of the log is no help
            half: cython.Py_ssize_t = self.slots.count
            self.changes.count -= half
            for place in range(self.changes.count):
                self.changes.at[place] = self.changes.at[place + half]
            for version in self.versions:
                version.applied = max(version.applied - half, UNWRITTEN)
        if self.versions:
            last: cython.Py_ssize_t = extend(address(self.changes), 1)
            self.changes.at[last] = index

    def is_newest(self, version: Version) -> cython.bint:
        return bool(self.versions and version is self.versions[-1] and version.applied == self.changes.count)

    def newest(self, queues: list[Queue]) -> Version:
        """The version that is up to date. It sets `handle`."""
        version: Version
        if self.versions and self.is_newest(self.versions[-1]):
            version = self.versions[-1]
        else:
            version = self._spare(queues)
            self._update(version)
            self.versions.append(version)
        self.handle = version.handle
        return version

    def use_on(self, queue: Queue, queues: list[Queue]) -> Version:
        """For the queue's next batch, which must hold the result."""
        version: Version = self.newest(queues)
        version.used_at[queue.index] = queue.submitted + 1
        return version

    def _spare(self, queues: list[Queue]) -> Version:
        """Takes out the idle version that has least to catch up with, or else makes one."""
        version: Version
        queue: Queue
        idle = [version for version in self.versions if version.is_idle(queues)]
        if not idle:
            size: cython.Py_ssize_t = self.layout.most if self.layout.always_full else self.slots.count
            if len(self.versions) < max(FEW_VERSIONS, MOST_DESCRIPTORS // size):
                return self._allocate()
            version = self.versions[0]
            for queue in queues:
                queue.wait(min(version.used_at[queue.index], queue.submitted))
            idle = [version]
        for version in [*idle[:-FEW_VERSIONS], idle[-1]]:
            self.versions.remove(version)
        return version

    def _allocate(self) -> Version:
        context: Context = self.layout.owned.context
        version: Version = Version.__new__(Version)
        version.count, version.applied = self.slots.count, UNWRITTEN
        small: cython.bint = version.count <= SMALL and not self.layout.always_full
        idle: list[tuple[int, Handle, int]] = self.layout.idle.setdefault(version.count if small else 0, [])
        version.most_idle = MOST_IDLE if small else FEW_IDLE
        for index in range(len(idle) - 1, -1, -1):
            if idle[index][0] == version.count:
                _, version.pool, version.handle = idle.pop(index)
                version.idle = idle
                return version
        size: vk.DescriptorPoolSize = vk.DescriptorPoolSize(self.layout.descriptor_type, self.slots.count)
        info = vk.new_DescriptorPoolCreateInfo()
        info.flags, info.maxSets = vk.DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT, 1
        info.poolSizeCount, info.pPoolSizes = 1, address(size)
        length = vk.new_DescriptorSetVariableDescriptorCountAllocateInfo()
        length.descriptorSetCount, length.pDescriptorCounts = 1, address(size.descriptorCount)
        request = vk.new_DescriptorSetAllocateInfo()
        request.pNext, request.descriptorSetCount = address(length), 1
        request.pSetLayouts = address(self.layout.owned.value)
        result = context.api.CreateDescriptorPool(context.handle, address(info), NULL, address(request.descriptorPool))
        context.check(result, "make a table's descriptor pool")
        version.pool = context.own(vk.OBJECT_TYPE_DESCRIPTOR_POOL, request.descriptorPool, None)
        version.pool.needs = self.layout.owned
        result = context.api.AllocateDescriptorSets(context.handle, address(request), address(version.handle))
        context.check(result, "make a table's descriptor set")
        version.idle = idle
        return version

    def _update(self, version: Version) -> None:
        self.writes.count = 0
        if version.applied == UNWRITTEN:
            self._write(version, 0, self.slots.count)
        else:
            for place in range(version.applied, self.changes.count):
                self._write(version, self.changes.at[place], 1)
        context: Context = self.layout.owned.context
        context.api.UpdateDescriptorSets(context.handle, self.writes.count, self.writes.at, 0, NULL)
        version.applied = self.changes.count

    def _write(self, version: Version, first: cython.Py_ssize_t, count: cython.Py_ssize_t) -> None:
        write = vk.new_WriteDescriptorSet()
        write.dstSet, write.descriptorType, write.descriptorCount = version.handle, self.layout.descriptor_type, count
        if write.descriptorType in (vk.DESCRIPTOR_TYPE_UNIFORM_TEXEL_BUFFER, vk.DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER):
            write.descriptorCount = 1  # their handles are smaller than a slot
        for write.dstArrayElement in range(first, first + count):
            slot: pointer[DescriptorInfo] = self.slots.at + write.dstArrayElement
            write.pBufferInfo, write.pImageInfo = address(slot.buffer), address(slot.image)
            write.pTexelBufferView = address(slot.texels)
            last: cython.Py_ssize_t = extend(address(self.writes), 1)
            self.writes.at[last] = write
            if write.descriptorCount == count:
                break
