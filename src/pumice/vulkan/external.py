"""Memory and semaphores as file descriptors, for another API to import. Each descriptor is the caller's to close."""

from __future__ import annotations

import cython
from cython import address
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.context import Context, Handle
from cython.cimports.pumice.vulkan.memory import Span

from pumice.vulkan.queue import semaphore


def exports_buffers(context: Context, usage: uint32_t) -> bool:
    query = vk.new_PhysicalDeviceExternalBufferInfo()
    query.usage, query.handleType = usage, vk.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
    found = vk.new_ExternalBufferProperties()
    context.ensure()
    context.api.GetPhysicalDeviceExternalBufferProperties(context.physical_device, address(query), address(found))
    able = found.externalMemoryProperties.externalMemoryFeatures & vk.EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT
    return "VK_KHR_external_memory_fd" in context.extensions and able != 0


def exports_timelines(context: Context) -> bool:
    kind = vk.new_SemaphoreTypeCreateInfo()
    kind.semaphoreType = vk.SEMAPHORE_TYPE_TIMELINE
    query = vk.new_PhysicalDeviceExternalSemaphoreInfo()
    query.pNext, query.handleType = address(kind), vk.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
    found = vk.new_ExternalSemaphoreProperties()
    context.ensure()
    context.api.GetPhysicalDeviceExternalSemaphoreProperties(context.physical_device, address(query), address(found))
    able = found.externalSemaphoreFeatures & vk.EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT
    return "VK_KHR_external_semaphore_fd" in context.extensions and able != 0


def export_timeline(context: Context) -> tuple[Handle, int]:
    """A new timeline semaphore, and its descriptor."""
    made: Handle = semaphore(context, True, True)
    info = vk.new_SemaphoreGetFdInfoKHR()
    info.semaphore, info.handleType = made.value, vk.EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT
    descriptor: cython.int = -1
    context.ensure()
    result = context.api.GetSemaphoreFdKHR(context.handle, address(info), address(descriptor))
    context.check(result, "export a semaphore")
    return made, descriptor


def reached(timeline: Handle) -> int:
    context: Context = timeline.context
    value: uint64_t = 0
    context.ensure()
    result = context.api.GetSemaphoreCounterValue(context.handle, timeline.value, address(value))
    context.check(result, "read a semaphore")
    return int(value)


def advance(timeline: Handle, value: uint64_t) -> None:
    """Signals a timeline from the host, unless it has got there."""
    context: Context = timeline.context
    info = vk.new_SemaphoreSignalInfo()
    info.semaphore, info.value = timeline.value, value
    if reached(timeline) < value:
        context.check(context.api.SignalSemaphore(context.handle, address(info)), "signal a semaphore")


@cython.final
@cython.no_gc
@cython.cclass
class ExportedMemory:
    """Keeps an exportable block allocated for as long as it lives, even if the device is closed."""

    span: Span

    def __init__(self, span: Span) -> None:
        span.pool.context.ensure()
        self.span = span
        span.pool.context.export(span.block.memory.serial, 1)

    def descriptor(self) -> int:
        context: Context = self.span.pool.context
        info = vk.new_MemoryGetFdInfoKHR()
        info.memory, info.handleType = self.span.block.memory.value, vk.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
        descriptor: cython.int = -1
        context.ensure()
        context.check(context.api.GetMemoryFdKHR(context.handle, address(info), address(descriptor)), "export memory")
        return int(descriptor)

    def __dealloc__(self) -> None:
        if self.span is not None:
            self.span.pool.context.export(self.span.block.memory.serial, -1)
