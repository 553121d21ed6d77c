"""Surfaces and swapchains, with the semaphores and fences that presenting needs."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import AbstractContextManager

import cython
from cython import NULL, address, cast
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.context import Context, Handle
from cython.cimports.pumice.vulkan.queue import Queue

from pumice.arguments import Text
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import COLOR, from_value
from pumice.vulkan.backing import ImageShape
from pumice.vulkan.queue import semaphore

EXTENSIONS = {
    "headless": "VK_EXT_headless_surface",
    "metal": "VK_EXT_metal_surface",
    "wayland": "VK_KHR_wayland_surface",
    "win32": "VK_KHR_win32_surface",
    "xcb": "VK_KHR_xcb_surface",
    "xlib": "VK_KHR_xlib_surface",
}
_TRANSFER = vk.IMAGE_USAGE_TRANSFER_SRC_BIT | vk.IMAGE_USAGE_TRANSFER_DST_BIT
_ACQUIRE_SLICE = cython.declare(uint64_t, 50_000_000)  # nanoseconds between looks at the window's events
_FENCE_PATIENCE = cython.declare(uint64_t, 500_000_000)
# Aliases, which Cython takes for plain objects
Lock = AbstractContextManager[object]
Gates = deque[tuple[Handle, int]]
Fences = deque[Handle] | None


def ensure_presents(context: Context, system: Text | None = None) -> None:
    context.ensure()
    needed = ["VK_KHR_swapchain", *([EXTENSIONS[system]] if system else [])]
    for extension in needed:
        if extension not in context.extensions and extension not in context.instance.extensions:
            raise UnsupportedError(
                f"The driver of {context.adapter.name} lacks {extension}, so it can't show such a window. "
                "Draw to an image in gpu.frames() with no window."
            )


def native_surface(context: Context, system: Text, first: uintptr_t = 0, second: uintptr_t = 0) -> int:
    """A VkSurfaceKHR for the handles of one of the window systems in EXTENSIONS."""
    ensure_presents(context, system)
    instance: uintptr_t = context.instance.handle
    made: uint64_t = 0
    if system == "xlib":
        xlib = vk.new_XlibSurfaceCreateInfoKHR()
        xlib.dpy, xlib.window = cast(cython.p_void, first), second
        result = context.api.CreateXlibSurfaceKHR(instance, address(xlib), NULL, address(made))
    elif system == "xcb":
        xcb = vk.new_XcbSurfaceCreateInfoKHR()
        xcb.connection, xcb.window = cast(cython.p_void, first), second
        result = context.api.CreateXcbSurfaceKHR(instance, address(xcb), NULL, address(made))
    elif system == "wayland":
        wayland = vk.new_WaylandSurfaceCreateInfoKHR()
        wayland.display, wayland.surface = cast(cython.p_void, first), cast(cython.p_void, second)
        result = context.api.CreateWaylandSurfaceKHR(instance, address(wayland), NULL, address(made))
    elif system == "win32":
        win32 = vk.new_Win32SurfaceCreateInfoKHR()
        win32.hinstance, win32.hwnd = cast(cython.p_void, first), cast(cython.p_void, second)
        result = context.api.CreateWin32SurfaceKHR(instance, address(win32), NULL, address(made))
    elif system == "metal":
        metal = vk.new_MetalSurfaceCreateInfoEXT()
        metal.pLayer = cast(cython.p_void, first)
        result = context.api.CreateMetalSurfaceEXT(instance, address(metal), NULL, address(made))
    else:
        headless = vk.new_HeadlessSurfaceCreateInfoEXT()
        result = context.api.CreateHeadlessSurfaceEXT(instance, address(headless), NULL, address(made))
    context.check(result, "make a surface")
    return int(made)


@cython.final
@cython.cclass
class Surface:
    """Takes over a VkSurfaceKHR."""

    context: Context
    owned: Handle

    def __init__(self, context: Context, handle: uint64_t) -> None:
        self.context, self.owned = context, context.own(vk.OBJECT_TYPE_SURFACE_KHR, handle, None)

    def formats(self, queue: Queue) -> list[int]:
        """The formats that an ordinary display can be given from that queue."""
        context: Context = self.context
        gpu: uintptr_t = context.physical_device
        able: uint32_t = 0
        result = context.api.GetPhysicalDeviceSurfaceSupportKHR(gpu, queue.family, self.owned.value, address(able))
        context.check(result, "describe the window")
        if not able:
            raise UnsupportedError(
                f"{context.adapter.name} can't present to this window. Pick the GPU that drives the display, with "
                "Device(adapter=...)."
            )
        found = cython.declare(vk.SurfaceFormatKHR[256])
        count: uint32_t = 256
        result = context.api.GetPhysicalDeviceSurfaceFormatsKHR(gpu, self.owned.value, address(count), found)
        context.check(result, "describe the window")
        return [found[i].format for i in range(count) if found[i].colorSpace == vk.COLOR_SPACE_SRGB_NONLINEAR_KHR]

    @cython.cfunc
    def mode(self, vsync: cython.bint) -> int32_t:
        found = cython.declare(int32_t[32])
        count: uint32_t = 32
        gpu: uintptr_t = self.context.physical_device
        result = self.context.api.GetPhysicalDeviceSurfacePresentModesKHR(gpu, self.owned.value, address(count), found)
        self.context.check(result, "describe the window")
        offered = [found[index] for index in range(count)]
        for mode in [] if vsync else [vk.PRESENT_MODE_MAILBOX_KHR, vk.PRESENT_MODE_IMMEDIATE_KHR]:
            if mode in offered:
                return mode
        return vk.PRESENT_MODE_FIFO_KHR

    def close(self) -> None:
        _destroy(self.owned)


@cython.final
@cython.cclass
class Swapchain:
    """The images of one surface, at one size after another. One image is acquired at a time.

    An acquire semaphore is free again when the frame that waited on it has finished. A present semaphore belongs to
    an image, since only acquiring that image again proves that its last present has waited.
    """

    context: Context
    surface: Surface
    queue: Queue
    owned: Handle
    lock: Lock  # the submit lock
    format: int32_t
    usage: uint32_t  # what the format allows
    ready: list[Handle]  # for each image, its present semaphore
    gates: Gates  # (acquire semaphore, the queue's value after which it is free)
    fences: Fences  # of presents, oldest first; None if the device has no such fences
    last = cython.declare(uint64_t, visibility="readonly")  # the queue's value for the latest frame
    images = cython.declare(list, visibility="readonly")
    shape = cython.declare(object, visibility="readonly")
    stale = cython.declare(cython.bint, visibility="readonly")
    held = cython.declare(object, visibility="readonly")
    """The acquired image: its index, the semaphore to wait on before using it, and the one to signal afterwards."""

    def __init__(self, surface: Surface, queue: Queue, lock: Lock, format: int32_t, usage: uint32_t) -> None:
        self.context, self.surface, self.queue, self.lock = surface.context, surface, queue, lock
        self.format, self.usage, self.stale = format, usage, True
        self.images, self.ready, self.gates = [], [], deque()
        self.fences = deque() if "swapchainMaintenance1" in self.context.features else None

    def rebuild(self, wanted: Sequence[int], vsync: cython.bint) -> bool:
        """`wanted` is the size, unless the surface has its own. Returns False if the surface can't be drawn to now."""
        context: Context = self.context
        self.stale = True
        self._drain()
        limits = vk.new_SurfaceCapabilitiesKHR()
        surface: uint64_t = self.surface.owned.value
        context.ensure()
        result = context.api.GetPhysicalDeviceSurfaceCapabilitiesKHR(context.physical_device, surface, address(limits))
        context.check(result, "describe the window")
        extent: vk.Extent2D = limits.currentExtent
        if extent.width == 0xFFFFFFFF:
            extent.width = min(max(wanted[0], limits.minImageExtent.width), limits.maxImageExtent.width)
            extent.height = min(max(wanted[1], limits.minImageExtent.height), limits.maxImageExtent.height)
        if not (extent.width and extent.height):
            return False
        if _TRANSFER & ~limits.supportedUsageFlags:
            raise UnsupportedError(f"{context.adapter.name} can't copy to and from this window's images.")

        info = vk.new_SwapchainCreateInfoKHR()
        info.surface, info.imageExtent, info.imageArrayLayers = surface, extent, 1
        info.minImageCount = min(max(limits.minImageCount, 3), limits.maxImageCount or 0xFFFFFFFF)
        info.imageFormat, info.imageColorSpace = self.format, vk.COLOR_SPACE_SRGB_NONLINEAR_KHR
        info.imageUsage = (self.usage | _TRANSFER) & limits.supportedUsageFlags
        upright: uint32_t = limits.supportedTransforms & vk.SURFACE_TRANSFORM_IDENTITY_BIT_KHR
        info.preTransform = upright or limits.currentTransform
        info.compositeAlpha = limits.supportedCompositeAlpha & (~limits.supportedCompositeAlpha + 1)  # opaque is lowest
        info.presentMode = self.surface.mode(vsync)  # and not clipped, since a frame may read its own image
        info.oldSwapchain = 0 if self.owned is None else self.owned.value
        made: uint64_t = 0
        with context, cython.nogil:
            result = context.api.CreateSwapchainKHR(context.handle, address(info), NULL, address(made))
        self._discard()  # it is retired even if that failed
        if result == vk.ERROR_OUT_OF_DATE_KHR:
            return False
        context.check(result, "make a swapchain")
        self.owned = context.own(vk.OBJECT_TYPE_SWAPCHAIN_KHR, made, None)

        found = cython.declare(uint64_t[64])
        count: uint32_t = 64
        context.check(context.api.GetSwapchainImagesKHR(context.handle, made, address(count), found), "list its images")
        self.images = [found[index] for index in range(count)]
        self.ready = [semaphore(context, False) for _ in range(count)]
        format, size = from_value(self.format), (extent.width, extent.height, 1)
        assert format is not None
        self.shape = ImageShape(format, (self.format,), 2, size, 1, 1, 1, COLOR, info.imageUsage, 0)
        self.stale = False
        return True

    def acquire(self) -> bool:
        """Waits briefly for an image, and tells whether one is now `held`."""
        context: Context = self.context
        free = self.gates and self.gates[0][1] <= self.queue.poll()
        gate: Handle = self.gates.popleft()[0] if free else semaphore(context, False)
        index: uint32_t = 0
        with context, cython.nogil:
            result = context.api.AcquireNextImageKHR(
                context.handle, self.owned.value, _ACQUIRE_SLICE, gate.value, 0, address(index)
            )
        self.stale = result in (vk.SUBOPTIMAL_KHR, vk.ERROR_OUT_OF_DATE_KHR)
        if result in (vk.SUCCESS, vk.SUBOPTIMAL_KHR):
            self.held = index, gate, self.ready[index]
            return True
        self.gates.appendleft((gate, 0))
        if not self.stale:
            context.check(result, "get the window's next image")
        return False

    def present(self) -> None:
        """Shows the image that is held, once the queue's latest submit is done. A hidden window can make this block."""
        context: Context = self.context
        index: uint32_t
        ready: Handle
        index, gate, ready = self.held
        self.held, self.last = None, self.queue.submitted
        self.gates.append((gate, self.last))
        stale, self.stale = self.stale, True  # if this fails, only a new swapchain gets the image and semaphore back
        info = vk.new_PresentInfoKHR()
        info.waitSemaphoreCount, info.pWaitSemaphores = 1, address(ready.value)
        info.swapchainCount, info.pSwapchains, info.pImageIndices = 1, address(self.owned.value), address(index)
        fenced = vk.new_SwapchainPresentFenceInfoKHR()
        fence: Handle = cast(Handle, None)
        if self.fences is not None:
            fence = self._fence()
            fenced.swapchainCount, fenced.pFences, info.pNext = 1, address(fence.value), address(fenced)
        queue: Queue = self.queue
        result: int32_t = 0
        with context:
            queue.borrow(self.lock)  # after which the submit that signals `ready` is in no backlog
            with cython.nogil:
                result = context.api.QueuePresentKHR(queue.handle, address(info))
            queue.give_back()
        if self.fences is not None and result not in (vk.ERROR_OUT_OF_HOST_MEMORY, vk.ERROR_OUT_OF_DEVICE_MEMORY):
            self.fences.append(fence)
        if result != vk.ERROR_OUT_OF_DATE_KHR:
            self.stale = context.check(result, "present") == vk.SUBOPTIMAL_KHR or stale
        context.instance.raise_messages()

    def abandon_device(self) -> None:
        """Closes the device with no call of the driver, since nothing can be destroyed while a present is blocked."""
        self.context.instance.abandoned = self.context.closed = True
        self.context.refusal = (UsageError, "The device is closed.")

    def close(self) -> None:
        try:
            if self.context.refusal is None:
                self._drain()
        finally:
            self._discard()
            self.gates.clear()
            self.held = None

    @cython.cfunc
    def _fence(self) -> Handle:
        context: Context = self.context
        if self.fences and context.api.GetFenceStatus(context.handle, self.fences[0].value) == vk.SUCCESS:
            reused: Handle = self.fences.popleft()
            context.check(context.api.ResetFences(context.handle, 1, address(reused.value)), "reset a fence")
            return reused
        info = vk.new_FenceCreateInfo()
        made: uint64_t = 0
        context.check(context.api.CreateFence(context.handle, address(info), NULL, address(made)), "make a fence")
        return context.own(vk.OBJECT_TYPE_FENCE, made, None)

    @cython.cfunc
    def _drain(self) -> None:
        """Waits until neither the GPU nor the presentation engine uses the swapchain."""
        context: Context = self.context
        if not self.last:
            return
        self.queue.wait(self.last)
        fence: Handle
        result: int32_t = 0
        while self.fences:
            fence = self.fences[0]
            with context, cython.nogil:
                result = context.api.WaitForFences(context.handle, 1, address(fence.value), True, _FENCE_PATIENCE)
            if context.check(result, "wait for a present") != vk.SUCCESS:
                break  # some drivers never signal for a present that they refused
            self.fences.popleft()
        if self.fences is None or self.fences:
            with context:
                self.queue.borrow(self.lock)
                with cython.nogil:
                    result = context.api.QueueWaitIdle(self.queue.handle)
                self.queue.give_back()
            context.check(result, "wait for a present")
            if self.fences:
                self.fences.clear()
        self.last = 0

    @cython.cfunc
    def _discard(self) -> None:
        _destroy(self.owned)
        self.owned, self.images, self.ready = cast(Handle, None), [], []


@cython.cfunc
def _destroy(handle: Handle | None) -> None:
    """At once and on this thread, since a swapchain must go before its surface, and that before its window."""
    if handle is not None and handle.context is not None:
        context: Context = handle.context
        handle.context = cast(Context, None)
        if not context.instance.abandoned and not context.closed:
            context.discard(handle.record)
