"""The VkDevice, and the life of every object made from it.

A `Handle` owns one Vulkan object. Lists hold the handles that they use and submissions hold their lists, so when a
handle dies the GPU has finished with it. It may die on any thread and under any lock, so it only joins the
graveyard, which the next submit or allocation empties.

`with context:` brackets calls that run without the GIL. `close` waits for them. Hot paths call `enter` and `leave`.
"""

from __future__ import annotations

import time

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t, uintptr_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.pumice.sync.records import EXTERNAL
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.instance import Names
from cython.cimports.pumice.vulkan.structs import KINDS, Count, Object

from pumice._flag_table import OBJECT_TYPES
from pumice.arguments import Text
from pumice.errors import DeviceLostError, UsageError
from pumice.vulkan import features
from pumice.vulkan.adapter import Adapter, pick_families
from pumice.vulkan.faults import Faults
from pumice.vulkan.instance import Instance
from pumice.vulkan.results import error_for

_KIND_NAMES = cython.declare(dict, {value: name.lower().removesuffix("_khr") for name, value in OBJECT_TYPES.items()})


@cython.no_gc_clear
@cython.cclass
class Context:
    api: vk.Api
    family_numbers: pointer[int]
    handle: int
    calls: int
    serial: int
    implied_usage: int  # what every buffer can do besides its `usage=`
    closes: int  # how many resources have been closed, so that a pass knows when to check its bindings again
    core_limits: vk.PhysicalDeviceLimits  # those of `limits` that hot paths read
    emptied: bool  # a block of some pool may have become empty
    closed: bool
    newest: pointer[Object]  # of all that are alive
    graveyard: pointer[Object]  # the first to die of those that have yet to be destroyed
    last_dead: pointer[Object]
    counts: pointer[Count]  # of those alive, for each kind that there has been

    def __init__(self, instance: Instance, adapter: Adapter) -> None:
        self.exported: dict[int, int] = {}
        self.instance, self.adapter, self.limits = instance, adapter, adapter.limits
        self.faults = Faults(adapter.driver)
        self.refusal: tuple[type[Exception], str] | None = None
        self.api, self.core_limits = instance.api, adapter.limits
        self.physical_device: int = instance.physical_devices[adapter.index]
        self.memory_types = instance.memory(self.physical_device)[1]
        self.uniform_alignment: int = max(16, adapter.limits["minUniformBufferOffsetAlignment"])
        self.extensions = instance.device_extensions(self.physical_device)
        self.families = pick_families(instance.families(self.physical_device))
        self.queue_count: int = len(self.families)
        self._create()
        vk.load_device(address(self.api), self.handle)

    def _create(self) -> None:
        queues = cython.declare(vk.DeviceQueueCreateInfo[3])
        priority = cython.declare(cython.float, 1)
        for index, family in enumerate(self.families.values()):
            queues[index] = vk.new_DeviceQueueCreateInfo()
            queues[index].queueFamilyIndex = self.family_numbers[index] = family
            queues[index].queueCount, queues[index].pQueuePriorities = 1, address(priority)
        self.family_numbers[EXTERNAL] = vk.QUEUE_FAMILY_EXTERNAL

        chain = features.Features(self.extensions)
        head: uintptr_t = chain.address
        self.api.GetPhysicalDeviceFeatures2(self.physical_device, cast(pointer[vk.PhysicalDeviceFeatures2], head))
        self.features: set[str] = chain.choose(self.limits)
        if "bufferDeviceAddress" in self.features:
            self.implied_usage |= vk.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT
        if "accelerationStructure" in self.features:
            self.implied_usage |= vk.BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR

        names: Names = Names(sorted(self.extensions))
        info = vk.new_DeviceCreateInfo()
        info.pNext = cast(cython.p_void, head)
        info.queueCreateInfoCount, info.pQueueCreateInfos = self.queue_count, queues
        info.enabledExtensionCount, info.ppEnabledExtensionNames = names.count, names.pointers
        handle: uintptr_t = 0
        self.check(self.api.CreateDevice(self.physical_device, address(info), NULL, address(handle)), "make a device")
        self.handle = handle

    def ensure(self) -> None:
        """Raises if the device is closed, lost, or belongs to the process that this one was forked from."""
        if self.refusal is not None:
            raise self.refusal[0](self.refusal[1])

    def enter(self) -> None:
        self.ensure()
        self.calls += 1

    def leave(self) -> None:
        self.calls -= 1

    def __enter__(self) -> None:
        self.enter()

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.leave()

    def check(self, result: cython.int, action: Text) -> cython.int:
        """Raises for an error code, and returns any other."""
        if result >= 0:
            return result
        error = error_for(result, action)
        if isinstance(error, DeviceLostError) and self.refusal is None:
            self.refusal = (DeviceLostError, f"The device was lost. {error}")
        raise error

    def own(self, kind: cython.int, value: uint64_t, name: Text | None) -> Handle:
        handle: Handle = Handle.__new__(Handle)
        if not (made := cast(pointer[Object], malloc(sizeof(Object)))):
            self._destroy(kind, value)
            raise MemoryError
        self.serial += 1
        made[0] = Object(kind=kind, value=value, serial=self.serial, older=self.newest, newer=NULL, next_dead=NULL)
        if self.newest:
            self.newest.newer = made
        self.newest = handle.record = made
        self._count(kind).alive += 1
        handle.context, handle.value, handle.serial = self, value, self.serial
        if name is not None and "VK_EXT_debug_utils" in self.instance.extensions:
            text: bytes = name.encode(errors="replace")
            info = vk.new_DebugUtilsObjectNameInfoEXT()
            info.objectType, info.objectHandle, info.pObjectName = kind, value, text
            self.api.SetDebugUtilsObjectNameEXT(self.handle, address(info))
        if self.instance.inbox.text.count:  # so that an error raises at the call that made the object
            self.instance.raise_messages()
        return handle

    def _count(self, kind: cython.int) -> pointer[Count]:
        place: cython.int = kind % KINDS
        while self.counts[place].kind not in (0, kind):
            place = (place + 1) % KINDS
        count: pointer[Count] = self.counts + place
        count.kind = kind
        return count

    def bury(self, record: pointer[Object]) -> None:
        if self.graveyard:
            self.last_dead.next_dead = record
        else:
            self.graveyard = record
        self.last_dead = record

    def collect(self) -> None:
        """Destroys the objects whose handles have died, in that order."""
        while self.graveyard and not self.closed and not self.instance.abandoned:
            dead: pointer[Object] = self.graveyard
            self.graveyard = dead.next_dead
            self.calls += 1
            self.discard(dead)
            self.calls -= 1

    def discard(self, record: pointer[Object]) -> cython.int:
        """Destroys an object now. It may give up the GIL only inside a call that `close` waits for."""
        gone: Object = record[0]
        free(record)
        if gone.older:
            gone.older.newer = gone.newer
        if gone.newer:
            gone.newer.older = gone.older
        else:
            self.newest = gone.older
        self._count(gone.kind).alive -= 1
        if gone.kind != vk.OBJECT_TYPE_DEVICE_MEMORY or self.closed or not self.calls:
            return self._destroy(gone.kind, gone.value)
        with cython.nogil:  # slow enough to let other threads run
            return self._destroy(gone.kind, gone.value)

    def objects(self) -> dict[str, int]:
        """How many Vulkan objects of each kind are alive."""
        found = {}
        for index in range(KINDS):
            if self.counts[index].alive:
                found[_KIND_NAMES[self.counts[index].kind]] = self.counts[index].alive
        return found

    @property
    def allocations(self) -> int:
        return int(self._count(vk.OBJECT_TYPE_DEVICE_MEMORY).alive)

    def export(self, serial: uint64_t, change: cython.int) -> None:
        """Counts the arrays that point into a block of memory. Closing the device spares it until they are gone."""
        if count := self.exported.pop(serial, 0) + change:
            self.exported[serial] = count
        elif self.closed and not self.calls:
            self._destroy_all()

    def abandon(self) -> None:
        """In a forked child: the driver's threads and files are the parent's, so never call it again."""
        self.instance.abandoned = True
        self.refusal = (
            UsageError,
            "This device was made before a fork and belongs to the parent. Start workers with "
            "multiprocessing.get_context('spawn'), and make a device in each.",
        )

    def close(self) -> None:
        if self.closed or self.instance.abandoned:
            return
        self.refusal = (UsageError, "The device is closed.")
        while self.calls:
            time.sleep(0.001)
        if not self.closed:
            self.closed = True
            self.calls += 1
            with cython.nogil:
                self.api.DeviceWaitIdle(self.handle)
            self.calls -= 1
            self._destroy_all()

    def __dealloc__(self) -> None:
        if self.handle and not self.instance.abandoned:
            self.api.DeviceWaitIdle(self.handle)
            self._destroy_all()

    def _destroy_all(self) -> None:
        if self.instance.abandoned:
            return
        self.graveyard = NULL
        record: pointer[Object] = self.newest
        while record:
            older: pointer[Object] = record.older
            if record.serial not in self.exported:
                self.discard(record)
            record = older
        if self.handle and not self.newest:
            self.api.DestroyDevice(self.handle, NULL)
            self.handle = 0
            self.instance.close()

    def _destroy(self, kind: cython.int, value: uint64_t) -> cython.int:
        api: pointer[vk.Api] = address(self.api)
        if kind == vk.OBJECT_TYPE_BUFFER:
            api.DestroyBuffer(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR:
            api.DestroyAccelerationStructureKHR(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_BUFFER_VIEW:
            api.DestroyBufferView(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_COMMAND_POOL:
            api.DestroyCommandPool(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_DESCRIPTOR_POOL:
            api.DestroyDescriptorPool(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT:
            api.DestroyDescriptorSetLayout(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_DEVICE_MEMORY:
            api.FreeMemory(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_FENCE:
            api.DestroyFence(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_IMAGE:
            api.DestroyImage(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_IMAGE_VIEW:
            api.DestroyImageView(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_PIPELINE:
            api.DestroyPipeline(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_PIPELINE_CACHE:
            api.DestroyPipelineCache(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_PIPELINE_LAYOUT:
            api.DestroyPipelineLayout(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_QUERY_POOL:
            api.DestroyQueryPool(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_SAMPLER:
            api.DestroySampler(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_SEMAPHORE:
            api.DestroySemaphore(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_SHADER_MODULE:
            api.DestroyShaderModule(self.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_SURFACE_KHR:
            api.DestroySurfaceKHR(self.instance.handle, value, NULL)
        elif kind == vk.OBJECT_TYPE_SWAPCHAIN_KHR:
            api.DestroySwapchainKHR(self.handle, value, NULL)
        else:
            with cython.gil:
                raise SystemError(f"Nothing destroys a Vulkan object of type {kind}.")
        return 0


@cython.no_gc
@cython.cclass
class Handle:
    context: Context
    value: int
    serial: int
    record: pointer[Object]  # which closing the device frees
    needs: object  # what must outlive it

    def __dealloc__(self) -> None:
        if self.context is not None and not self.context.closed:
            self.context.bury(self.record)
