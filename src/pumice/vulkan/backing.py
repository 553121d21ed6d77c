"""The Vulkan objects behind a buffer or an image. Ranges, views, bindings and lists all share one `Backing`."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.chunks import Needs
from cython.cimports.pumice.vulkan.memory import buffer_address, make_buffer
from cython.cimports.pumice.vulkan.structs import ViewShape

from pumice._flag_table import BUFFER_USAGE
from pumice.arguments import Integer, Text
from pumice.errors import UsageError
from pumice.formats import DEPTH, STENCIL, FormatInfo
from pumice.sync.resource_state import ResourceState
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.memory import ALL_BUFFER_USAGE, Span

BUFFER_USAGES = {"transfer": BUFFER_USAGE["TRANSFER_SRC"] | BUFFER_USAGE["TRANSFER_DST"]} | {
    name: BUFFER_USAGE[f"{name.upper()}_BUFFER"]
    for name in ("vertex", "index", "indirect", "uniform", "storage", "uniform_texel", "storage_texel")
}
_HOLDS_STRUCTURE = cython.declare(uint32_t, vk.BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR)
_ALL_USAGE = cython.declare(uint32_t, ALL_BUFFER_USAGE)


@cython.no_gc
@cython.cclass
class ImageShape:
    """A VkImageCreateInfo, checked against the device."""

    format: FormatInfo
    extent: pointer[uint32_t]

    def __init__(
        self,
        format: FormatInfo,
        formats: tuple[int, ...],  # its own first, then those that views may have
        dimensions: uint32_t,
        size: tuple[int, ...],
        mips: uint32_t,
        layers: uint32_t,
        samples: uint32_t,
        aspects: uint32_t,
        usage: uint32_t,
        flags: uint32_t,
    ) -> None:
        self.formats, self.dimensions, self.size, self.mips, self.layers = formats, dimensions, size, mips, layers
        self.samples, self.aspects, self.usage, self.flags = samples, aspects, usage, flags
        self.format = format
        self.extent[0], self.extent[1], self.extent[2] = size


@cython.final
@cython.no_gc
@cython.cclass
class ImageView:
    shape: ViewShape
    owned: Handle


@cython.no_gc
@cython.cclass
class Backing(ResourceState):
    context: Context
    span: Span
    owned: Handle  # None for a buffer that shares its block's VkBuffer, and for a swapchain's image
    usage: int
    address: int  # once it has been asked for
    shape: ImageShape
    views: dict[bytes, ImageView] | None
    recent_views: list[ImageView | None] | None  # by a hash of their shapes, which spares the making of a key
    # Modules above this one make these.
    share: object  # an `interop.share.Share`, if it was made with cuda=True
    structure: object  # the `acceleration.Structure` that a buffer holds

    def dispose(self) -> None:
        self.recent_views = None
        self.structure = self.views = self.owned = self.span = self.share = None  # type: ignore[assignment]

    def close(self) -> None:
        self.context.closes += 1
        ResourceState.close(self)
        self.context.collect()

    def expire(self, reason: str) -> None:
        """Closes a borrowed image that goes back to its owner. Even lists that were recorded before can't use it."""
        self.unavailable = reason
        ResourceState.close(self)

    def ensure(self) -> None:
        self.context.ensure()
        if self.ledger.closed:
            if self.ledger.mips and self.unavailable is not None:
                raise UsageError(f"{self.label} {self.unavailable}")
            raise UsageError(f"{self.label} is closed. Close it after its last use.")

    def check_buffer_usage(self, usage: uint32_t) -> cython.int:
        """Raises unless the buffer has one of these bits."""
        if not self.usage & usage:
            missing = [name for name, bits in BUFFER_USAGES.items() if bits & usage][0]  # noqa: RUF015 (no closure)
            raise UsageError(f"{self.label} was made without {missing!r} usage. Add it to usage=, or leave that out.")
        return 0

    def memory(self) -> Span:
        """Its span, for a caller to hold: any Python code that runs may close the resource."""
        self.ensure()
        return self.span

    @property
    def label(self) -> str:
        if self.name is None and not self.ledger.mips and self.usage & _HOLDS_STRUCTURE:
            return f"acceleration structure #{self.serial}"
        return super().label

    @property
    def handle(self) -> int:
        return int(self.ledger.handle)

    @property
    def offset(self) -> int:
        return int(self.ledger.offset)

    @property
    def host_visible(self) -> bool:
        return bool(self.ledger.host_visible)

    def device_address(self) -> uint64_t:
        """Where a buffer starts, for shaders and builds. The caller records the uses that go through it."""
        self.ensure()
        if not self.address:
            self.address = buffer_address(self.context, self.ledger.handle) + self.ledger.offset
        return self.address

    def _bind(self, allocator: Allocator, kind: str, export: cython.bint) -> None:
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
        needs = Needs(memory.size, memory.alignment, buffer.buffer, image.image, memory.memoryTypeBits, 0, 0, export)
        needs.requires_own, needs.prefers_own = (
            own.requiresDedicatedAllocation or export,
            own.prefersDedicatedAllocation,
        )
        self.span = allocator.allocate(needs, kind, self.name)
        block: uint64_t = self.span.block.memory.value
        offset: uint64_t = self.span.offset
        result: cython.int = 0
        if self.ledger.mips:  # loaders make images, and a driver may hold them up while another thread allocates
            context.enter()
            with cython.nogil:
                result = api.BindImageMemory(context.handle, handle, block, offset)
            context.leave()
        else:
            context.ensure()
            result = api.BindBufferMemory(context.handle, handle, block, offset)
        context.check(result, "bind memory")
        self.ledger.handle = handle

    def whole_handle(self) -> uint64_t:
        """A handle at whose start this resource begins. A buffer that shares a VkBuffer gets an alias of its own."""
        self.ensure()
        if self.owned is None and not self.ledger.mips:
            self.owned = self._alias(self.usage)
        return self.ledger.handle if self.owned is None else self.owned.value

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

    def view(self, shape: pointer[ViewShape]) -> Handle:
        """The VkImageView of that shape, which all equal views share. It lives as long as the image."""
        self.ensure()
        if self.views is None or self.recent_views is None:
            self.views, self.recent_views = {}, [None] * 8
        place: uint32_t = (shape.usage * 5 // 4 + 2 * shape.range.baseMipLevel + shape.range.baseArrayLayer) % 8
        view: ImageView | None = self.recent_views[place]
        if view is None or memcmp(shape, address(view.shape), cython.sizeof(ViewShape)):
            key: bytes = cast(cython.p_char, shape)[: cython.sizeof(ViewShape)]
            views, recent = self.views, self.recent_views  # any Python code that runs may close the image
            if (view := views.get(key)) is None:
                view = ImageView.__new__(ImageView)
                view.shape, view.owned = shape[0], self._make_view(shape)
                view = views.setdefault(key, view)
            recent[place] = view
        return view.owned

    def _make_view(self, shape: pointer[ViewShape]) -> Handle:
        narrowed = vk.new_ImageViewUsageCreateInfo()
        narrowed.usage = shape.usage
        info = vk.new_ImageViewCreateInfo()
        info.pNext = address(narrowed)
        info.image, info.viewType, info.format = self.ledger.handle, shape.view_type, shape.format
        info.components = vk.ComponentMapping(shape.swizzle[0], shape.swizzle[1], shape.swizzle[2], shape.swizzle[3])
        info.subresourceRange = shape.range
        context: Context = self.context
        value: uint64_t = 0
        context.check(context.api.CreateImageView(context.handle, address(info), NULL, address(value)), "make a view")
        return context.own(vk.OBJECT_TYPE_IMAGE_VIEW, value, self.name)

    def texel_view(
        self, format: cython.int, usage: uint32_t, offset: uint64_t, size: uint64_t, name: Text | None
    ) -> Handle:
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


def plain_buffer(allocator: Allocator, size: uint64_t, kind: str) -> Backing:
    """One with every usage and no name. A small one is a range of its block's VkBuffer, so costs no call."""
    if size > allocator.largest_pooled:
        return own_buffer(allocator, size, _ALL_USAGE, kind, False, False, None)
    return _in_block(allocator.buffer_span(size, kind, None), size, _ALL_USAGE, None)


def scratch_buffer(allocator: Allocator, size: uint64_t, kind: str, name: str) -> Backing:
    """For a command's own use, which never strays. Only traces and messages see its name."""
    return _in_block(allocator.buffer_span(size, kind, name), size, _ALL_USAGE, name)


def structure_buffer(allocator: Allocator, size: uint64_t, holds_structure: cython.bint, name: Text | None) -> Backing:
    """For an acceleration structure or its instances, which all queues share."""
    allocator.check_size(size, allocator.largest_buffer, name)
    usage: uint32_t = _HOLDS_STRUCTURE if holds_structure else _ALL_USAGE
    backing: Backing = _in_block(allocator.buffer_span(size, "structures", name), size, usage, name)
    backing.ledger.shared = True
    return backing


@cython.cfunc
def _in_block(span: Span, size: uint64_t, usage: uint32_t, name: Text | None) -> Backing:
    backing: Backing = Backing.__new__(Backing)
    backing.start(size, name)
    backing.context, backing.span, backing.usage = span.pool.context, span, usage
    backing.ledger.handle, backing.ledger.offset = span.block.buffer.value, span.offset
    backing.ledger.shared = backing.ledger.host_visible = span.block.mapped != NULL
    return backing


def own_buffer(
    allocator: Allocator,
    size: uint64_t,
    usage: uint32_t,
    kind: str,
    shared: cython.bint,
    export: cython.bint,
    name: Text | None,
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


def borrowed_image(context: Context, handle: uint64_t, shape: ImageShape, name: Text | None) -> Backing:
    """Tracks an image that something else owns."""
    backing: Backing = Backing.__new__(Backing)
    apart: cython.bint = shape.aspects == DEPTH | STENCIL and "separateDepthStencilLayouts" in context.features
    backing.start(shape.mips * shape.layers * (2 if apart else 1), name)
    backing.context, backing.usage, backing.shape = context, shape.usage, shape
    backing.ledger.handle, backing.ledger.mips, backing.ledger.layers = handle, shape.mips, shape.layers
    for mip in range(shape.mips):
        backing.ledger.ragged |= max(1, shape.extent[1] >> mip) % shape.format.block_height != 0
    backing.ledger.slices = shape.extent[2] if shape.flags & vk.IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT else 0
    backing.ledger.plane_aspects[0] = DEPTH if apart else shape.aspects
    backing.ledger.plane_aspects[1] = STENCIL if apart else 0
    return backing


def own_image(allocator: Allocator, shape: ImageShape, shared: cython.bint, name: Text | None) -> Backing:
    context: Context = allocator.context
    formats = cython.declare(int32_t[256])
    listed = format_list(shape.formats, formats)
    info = vk.new_ImageCreateInfo()
    info.pNext = address(listed)
    info.flags, info.imageType, info.format, info.usage = shape.flags, shape.dimensions - 1, formats[0], shape.usage
    info.extent = vk.Extent3D(shape.extent[0], shape.extent[1], shape.extent[2])
    info.mipLevels, info.arrayLayers, info.samples = shape.mips, shape.layers, shape.samples
    if shared and context.queue_count > 1:
        info.sharingMode = vk.SHARING_MODE_CONCURRENT
        info.queueFamilyIndexCount, info.pQueueFamilyIndices = context.queue_count, context.family_numbers
    made: uint64_t = 0
    backing: Backing = borrowed_image(context, 0, shape, name)
    context.enter()
    try:
        with cython.nogil:
            result = context.api.CreateImage(context.handle, address(info), NULL, address(made))
        context.check(result, "make an image")
        backing.owned = context.own(vk.OBJECT_TYPE_IMAGE, made, name)
    finally:
        context.leave()
    backing.ledger.shared = shared
    backing._bind(allocator, "device", False)
    return backing


def format_list(formats: tuple[Integer, ...], storage: pointer[int32_t]) -> vk.ImageFormatListCreateInfo:
    listed = vk.new_ImageFormatListCreateInfo()
    listed.pViewFormats = storage
    for format in formats:
        storage[listed.viewFormatCount] = format
        listed.viewFormatCount += 1
    return listed
