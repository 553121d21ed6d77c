"""The Vulkan objects behind a buffer or an image. Ranges, views, bindings and lists all share one `Backing`."""

from __future__ import annotations

from typing import Any, NamedTuple

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.memory import make_buffer

from pumice.errors import UsageError
from pumice.formats import from_value
from pumice.sync.resource_state import DEPTH, STENCIL, ResourceState
from pumice.vulkan.allocator import Needs
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.memory import ALL_BUFFER_USAGE, Span

_ALL_USAGE = cython.declare(uint32_t, ALL_BUFFER_USAGE)


class ImageShape(NamedTuple):
    """A VkImageCreateInfo, checked against the device."""

    formats: tuple[int, ...]  # its own first, then those that views may have
    dimensions: int
    size: tuple[int, int, int]
    mips: int
    layers: int
    samples: int
    aspects: int
    usage: int
    flags: int


class ViewShape(NamedTuple):
    """A VkImageViewCreateInfo."""

    view_type: int
    format: int
    usage: int
    swizzle: tuple[int, ...]
    aspects: int
    mip: int
    mips: int
    layer: int
    layers: int


@cython.no_gc
@cython.cclass
class Backing(ResourceState):
    context: Context
    span: Span
    owned: Handle  # None for a buffer that shares its block's VkBuffer, and for a swapchain's image
    usage: int
    shape: ImageShape
    views: dict[ViewShape, Handle]
    share: Any  # CUDA's side of a buffer made with cuda=True

    def dispose(self) -> None:
        self.views = self.owned = self.span = self.share = None  # type: ignore[assignment]

    def close(self) -> None:
        self.context.closes += 1
        ResourceState.close(self)
        self.context.collect()

    def expire(self, reason: str) -> None:
        """Closes a borrowed image that goes back to its owner. Even lists that were recorded before can't use it."""
        self.barred = reason
        ResourceState.close(self)

    def ensure(self) -> None:
        self.context.ensure()
        if self.ledger.closed:
            if self.ledger.mips and self.barred is not None:
                raise UsageError(f"{self.label} {self.barred}")
            raise UsageError(f"{self.label} is closed. Close it after its last use.")

    def memory(self) -> Span:
        """Its span, for a caller to hold: any Python code that runs may close the resource."""
        self.ensure()
        return self.span

    @property
    def gone(self) -> bool:
        """Whether it is closed and no list uses it, so that its handles may be dead."""
        return bool(self.ledger.closed and not self.ledger.pins)

    @property
    def handle(self) -> int:
        return int(self.ledger.handle)

    @property
    def offset(self) -> int:
        return int(self.ledger.offset)

    @property
    def host_visible(self) -> bool:
        return bool(self.ledger.host_visible)

    def _bind(self, allocator: Any, kind: Any, export: cython.bint) -> None:
        context: Context = self.context
        api: pointer[vk.Api] = address(context.api)
        handle: uint64_t = self.owned.value
        own = vk.new_MemoryDedicatedRequirements()
        found = vk.new_MemoryRequirements2()
        found.pNext = address(own)
        image = vk.new_ImageMemoryRequirementsInfo2()
        buffer = vk.new_BufferMemoryRequirementsInfo2()
        context.ensure()
        if self.ledger.mips:
            image.image = handle
            api.GetImageMemoryRequirements2(context.handle, address(image), address(found))
        else:
            buffer.buffer = handle
            api.GetBufferMemoryRequirements2(context.handle, address(buffer), address(found))
        memory: vk.MemoryRequirements = found.memoryRequirements
        wishes = (bool(own.requiresDedicatedAllocation or export), bool(own.prefersDedicatedAllocation))
        needs = Needs(memory.size, memory.alignment, memory.memoryTypeBits, *wishes, buffer.buffer, image.image, export)
        self.span = allocator.allocate(needs, kind, self.name)
        block: uint64_t = self.span.block.memory.value
        offset: uint64_t = self.span.offset
        result: cython.int = 0
        if self.ledger.mips:  # loaders make images, and a driver may hold them up while another thread allocates
            with context, cython.nogil:
                result = api.BindImageMemory(context.handle, handle, block, offset)
        else:
            context.ensure()
            result = api.BindBufferMemory(context.handle, handle, block, offset)
        context.check(result, "bind memory")
        self.ledger.handle = handle

    def whole_handle(self) -> int:
        """A handle at whose start this resource begins. A buffer that shares a VkBuffer gets an alias of its own."""
        self.ensure()
        if self.owned is None and not self.ledger.mips:
            self.owned = self._alias(self.usage)
        return self.handle if self.owned is None else self.owned.value

    def _alias(self, usage: uint32_t) -> Handle:
        """Another VkBuffer over the same memory."""
        context: Context = self.context
        alias: Handle = make_buffer(context, _padded(self.ledger.length), usage, self.ledger.shared, NULL, None)
        needs = vk.new_MemoryRequirements()
        context.api.GetBufferMemoryRequirements(context.handle, alias.value, address(needs))
        span: Span = self.memory()
        result = context.api.BindBufferMemory(context.handle, alias.value, span.block.memory.value, span.offset)
        context.check(result, "bind memory")
        return alias

    def view(self, shape: Any) -> Handle:
        """The VkImageView of that shape. It lives as long as the image."""
        self.ensure()
        if (made := self.views.get(shape)) is not None:
            return made
        narrowed = vk.new_ImageViewUsageCreateInfo()
        narrowed.usage = shape.usage
        info = vk.new_ImageViewCreateInfo()
        info.pNext = address(narrowed)
        info.image, info.viewType, info.format = self.handle, shape.view_type, shape.format
        info.components.r, info.components.g, info.components.b, info.components.a = shape.swizzle
        part: pointer[vk.ImageSubresourceRange] = address(info.subresourceRange)
        part.aspectMask = shape.aspects
        part.baseMipLevel, part.levelCount = shape.mip, shape.mips
        part.baseArrayLayer, part.layerCount = shape.layer, shape.layers
        context: Context = self.context
        value: uint64_t = 0
        self.ensure()
        context.check(context.api.CreateImageView(context.handle, address(info), NULL, address(value)), "make a view")
        return self.views.setdefault(shape, context.own(vk.OBJECT_TYPE_IMAGE_VIEW, value, self.name))

    def texel_view(self, format: cython.int, usage: uint32_t, offset: uint64_t, size: uint64_t, name: Any) -> Handle:
        """A view must suit every texel usage of its VkBuffer, so a narrower `usage` takes an alias."""
        texel_usage: uint32_t = vk.BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | vk.BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT
        if self.share is not None and usage != self.usage & texel_usage:
            raise UsageError(
                f"{self.label} is shared with CUDA, so a view must suit all its texel usages, and this format lacks "
                'one. Make it with a usage= that has only one of "uniform_texel" and "storage_texel".'
            )
        alias = None if usage == self.usage & texel_usage else self._alias(usage)
        info = vk.new_BufferViewCreateInfo()
        info.format, info.range = format, size
        info.buffer, info.offset = (self.handle, self.offset + offset) if alias is None else (alias.value, offset)
        context: Context = self.context
        value: uint64_t = 0
        self.ensure()
        context.check(context.api.CreateBufferView(context.handle, address(info), NULL, address(value)), "make a view")
        view: Handle = context.own(vk.OBJECT_TYPE_BUFFER_VIEW, value, name)
        view.needs = alias
        return view


@cython.cfunc
def _padded(size: uint64_t) -> uint64_t:
    """Fills work in words, so every VkBuffer holds a whole number of them."""
    return (size + 3) // 4 * 4


def pooled_buffer(span: Span, size: uint64_t) -> Backing:
    """A buffer that is a range of its block's VkBuffer, and so costs no Vulkan call."""
    backing: Backing = Backing.__new__(Backing)
    backing.start(size, None)
    backing.context, backing.span, backing.usage = span.pool.context, span, _ALL_USAGE
    backing.ledger.handle, backing.ledger.offset = span.block.buffer.value, span.offset
    backing.ledger.shared = backing.ledger.host_visible = span.block.mapped != NULL
    return backing


def own_buffer(
    allocator: Any, size: uint64_t, usage: uint32_t, kind: Any, shared: cython.bint, export: cython.bint, name: Any
) -> Backing:
    backing: Backing = Backing.__new__(Backing)
    backing.start(size, name)
    backing.context, backing.usage = allocator.context, usage
    backing.ledger.host_visible = kind != "device"
    backing.ledger.shared = shared or backing.ledger.host_visible
    external = vk.new_ExternalMemoryBufferCreateInfo()
    external.handleTypes = vk.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
    extras: cython.p_void = address(external) if export else NULL
    backing.owned = make_buffer(backing.context, _padded(size), usage, backing.ledger.shared, extras, name)
    backing._bind(allocator, kind, export)
    return backing


def borrowed_image(context: Context, handle: uint64_t, shape: Any, name: Any) -> Backing:
    """Tracks an image that something else owns."""
    backing: Backing = Backing.__new__(Backing)
    apart: cython.bint = shape.aspects == DEPTH | STENCIL and "separateDepthStencilLayouts" in context.features
    backing.start(shape.mips * shape.layers * (2 if apart else 1), name)
    backing.context, backing.usage, backing.shape, backing.views = context, shape.usage, shape, {}
    backing.ledger.handle, backing.ledger.mips, backing.ledger.layers = handle, shape.mips, shape.layers
    format = from_value(shape.formats[0])
    rows = format.block[1] if format else 1
    if rows > 1:
        for mip in range(shape.mips):
            backing.ledger.ragged |= max(1, shape.size[1] >> mip) % rows != 0
    backing.ledger.plane_aspects[0] = DEPTH if apart else shape.aspects
    backing.ledger.plane_aspects[1] = STENCIL if apart else 0
    return backing


def own_image(allocator: Any, shape: Any, shared: cython.bint, name: Any) -> Backing:
    context: Context = allocator.context
    formats = cython.declare(int32_t[256])
    listed = _format_list(shape.formats, formats)
    info = vk.new_ImageCreateInfo()
    info.pNext = address(listed)
    info.flags, info.imageType, info.format, info.usage = shape.flags, shape.dimensions - 1, formats[0], shape.usage
    info.extent.width, info.extent.height, info.extent.depth = shape.size
    info.mipLevels, info.arrayLayers, info.samples = shape.mips, shape.layers, shape.samples
    if shared and context.queue_count > 1:
        info.sharingMode = vk.SHARING_MODE_CONCURRENT
        info.queueFamilyIndexCount, info.pQueueFamilyIndices = context.queue_count, context.family_numbers
    made: uint64_t = 0
    backing: Backing = borrowed_image(context, 0, shape, name)
    with context:
        with cython.nogil:
            result = context.api.CreateImage(context.handle, address(info), NULL, address(made))
        context.check(result, "make an image")
        backing.owned = context.own(vk.OBJECT_TYPE_IMAGE, made, name)
    backing.ledger.shared = shared
    backing._bind(allocator, "device", False)
    return backing


@cython.cfunc
def _format_list(formats: Any, storage: pointer[int32_t]) -> vk.ImageFormatListCreateInfo:
    listed = vk.new_ImageFormatListCreateInfo()
    listed.pViewFormats = storage
    for format in formats:
        storage[listed.viewFormatCount] = format
        listed.viewFormatCount += 1
    return listed


def format_features(context: Context, format: cython.int) -> tuple[int, int]:
    """The VkFormatFeatureFlags2 of a format in images, and in buffers."""
    wide = vk.new_FormatProperties3()
    query = vk.new_FormatProperties2()
    query.pNext = address(wide)
    context.ensure()
    context.api.GetPhysicalDeviceFormatProperties2(context.physical_device, format, address(query))
    return wide.optimalTilingFeatures, wide.bufferFeatures


def image_limits(context: Context, formats: Any, dimensions: cython.int, usage: uint32_t, flags: uint32_t) -> Any:
    """The VkImageFormatProperties of such an image as a dict, or None if the device can't make one."""
    storage = cython.declare(int32_t[256])
    listed = _format_list(formats, storage)
    info = vk.new_PhysicalDeviceImageFormatInfo2()
    info.pNext = address(listed)
    info.format, info.type, info.usage, info.flags = storage[0], dimensions - 1, usage, flags
    found = vk.new_ImageFormatProperties2()
    context.ensure()
    result = context.api.GetPhysicalDeviceImageFormatProperties2(context.physical_device, address(info), address(found))
    if result == vk.ERROR_FORMAT_NOT_SUPPORTED:
        return None
    context.check(result, "describe a format")
    return cast(object, found.imageFormatProperties)
