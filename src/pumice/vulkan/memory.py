"""Device memory: blocks from the driver, pools of blocks, and the spans that pools hand out.

A span goes back to its pool when it dies. Whatever the GPU may still touch is held by a submission, so that is safe.
When to add a block, and how large, is the caller's policy.
"""

from __future__ import annotations

import threading

import cython
import numpy as np
from cython import NULL, address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.cpython.ref import PyObject
from cython.cimports.cpython.time import perf_counter
from cython.cimports.libc.stdint import int32_t, uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pumice.vulkan import copier, vk
from cython.cimports.pumice.vulkan.chunks import Needs
from cython.cimports.pumice.vulkan.jobs import Copy
from cython.cimports.pumice.vulkan.structs import STAGED_ALIGNMENT

from pumice._flag_table import BUFFER_USAGE
from pumice.arguments import Text
from pumice.arrays import Array
from pumice.errors import UnsupportedError
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.tlsf import Tlsf

ALL_BUFFER_USAGE = sum(BUFFER_USAGE.values()) & ~BUFFER_USAGE["SHADER_DEVICE_ADDRESS"]
ALIGNMENT = 256  # no device asks for more, of an offset or of a flush
SMALL = cython.declare(cython.Py_ssize_t, 1 << 14)  # bytes, which are copied twice sooner than numpy maps a span
LINGER = 1.0  # seconds. A loop that makes and drops something large would otherwise call the driver at each turn.
_UINT8 = np.dtype(np.uint8)

cnp.import_array()


def make_buffer(
    context: Context, size: uint64_t, usage: cython.uint, shared: cython.bint, extras: cython.p_void, name: Text | None
) -> Handle:
    info = vk.new_BufferCreateInfo()
    info.pNext, info.size, info.usage = extras, size, usage | context.implied_usage
    if shared and context.queue_count > 1:
        info.sharingMode = vk.SHARING_MODE_CONCURRENT
        info.queueFamilyIndexCount, info.pQueueFamilyIndices = context.queue_count, context.family_numbers
    made: uint64_t = 0
    context.ensure()
    context.check(context.api.CreateBuffer(context.handle, address(info), NULL, address(made)), "make a buffer")
    return context.own(vk.OBJECT_TYPE_BUFFER, made, name)


def buffer_address(context: Context, handle: uint64_t) -> uint64_t:
    """The device address of a VkBuffer."""
    context.ensure()
    if not context.implied_usage & vk.BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT:
        raise UnsupportedError("A buffer's address needs bufferDeviceAddress, which this device lacks.")
    info = vk.new_BufferDeviceAddressInfo()
    info.buffer = handle
    return context.api.GetBufferDeviceAddress(context.handle, address(info))


def buffer_memory_types(context: Context, contents: str) -> int:
    """The memory types, as bits, that can hold the VkBuffer of a block with those contents."""
    buffer = vk.new_BufferCreateInfo()
    buffer.size, buffer.usage = 256, _usage_for(contents) | context.implied_usage
    query = vk.new_DeviceBufferMemoryRequirements()
    query.pCreateInfo = address(buffer)
    needs = vk.new_MemoryRequirements2()
    context.ensure()
    context.api.GetDeviceBufferMemoryRequirements(context.handle, address(query), address(needs))
    return int(needs.memoryRequirements.memoryTypeBits)


@cython.cfunc
def _usage_for(contents: str) -> cython.uint:
    return ALL_BUFFER_USAGE | (
        vk.BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR if contents == "structures" else 0
    )


@cython.no_gc
@cython.cclass
class Block:
    memory: Handle
    buffer: Handle  # over the whole block, for staging and for small buffers to share; None for images
    size: int
    mapped: cython.p_char
    chunk: int32_t
    dedicated: bool
    coherent: bool
    empty_since: float  # while it lingers, or else 0


@cython.no_gc
@cython.cclass
class Pool:
    """Blocks of one memory type for one kind of `contents`: "images", "buffers", "host buffers" or "structures".

    Keeping images apart meets bufferImageGranularity. Host buffers are mapped. All queues share those, and the
    acceleration structures.
    """

    size: int
    used: int
    emptied: bool  # a block may have become empty since the last `trim`
    keeps_blocks: bool  # it is never trimmed
    shrank_at: float  # when it last gave a block back
    regrown: int  # the bytes of the blocks that it needed again soon after. So many *linger* when they are empty.

    def __init__(self, context: Context, memory_type: cython.int, contents: str) -> None:
        self.context, self.memory_type, self.contents = context, memory_type, contents
        self.heap: int = context.memory_types[memory_type][1]
        self.heap_size: int = context.adapter.heaps[self.heap].size
        self.blocks: list[Block] = []
        self.free, self.atoms = Tlsf(), threading.RLock()

    def take(self, size: uint64_t, alignment: uint64_t, label: Text | None) -> Span:
        """A span from the blocks that there are, or None."""
        chunk = self.free.take(size, alignment)
        return self._span(chunk, size, label) if chunk else cast(Span, None)

    def grow(self, size: uint64_t) -> None:
        block: Block = self._allocate(size, NULL, self.contents != "images")
        if self.shrank_at and perf_counter() - self.shrank_at < LINGER:
            self.regrown += size
        self.blocks.append(block)
        block.chunk = self.free.add(size, cast(cython.size_t, cast(cython.p_void, block)), False)

    def dedicate(self, needs: Needs, label: Text | None) -> Span:
        """A block of its own, which goes back to the driver with its span."""
        owner = vk.new_MemoryDedicatedAllocateInfo()
        owner.image = needs.image
        owner.buffer = needs.buffer if needs.requires_own else 0  # a buffer may get aliases, which dedication forbids
        exportable = vk.new_ExportMemoryAllocateInfo()
        exportable.handleTypes = vk.EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
        if needs.export:
            owner.pNext = address(exportable)
        size: uint64_t = needs.size if needs.buffer or needs.image else (needs.size + 3) // 4 * 4
        block: Block = self._allocate(size, address(owner), not (needs.buffer or needs.image))
        block.dedicated = True
        at_least: uint64_t = ALIGNMENT
        block.chunk = self.free.add(max(size, at_least), cast(cython.size_t, cast(cython.p_void, block)), True)
        return self._span(block.chunk, size, label)

    def trim(self, spare_limit: uint64_t, patient: cython.bint) -> None:
        """Gives empty blocks back to the driver, but for the smallest, if it is within `spare_limit`.

        If it is `patient`, more may linger. `emptied` then stays set, so that it is looked at again.
        """
        self.emptied = False
        now: cython.double = perf_counter()
        room: uint64_t = self.regrown if patient else 0
        spare: Block = cast(Block, None)
        block: Block
        for block in sorted(self.blocks, key=_size_of):
            chunk = self.free.chunks.at + block.chunk
            if not block.chunk or not chunk.free or chunk.after:
                continue
            if spare is None and block.size <= spare_limit:
                spare = block
                continue
            if block.size <= room:
                block.empty_since = block.empty_since or now
                if now - block.empty_since < LINGER:
                    self.emptied, room = True, room - block.size
                    continue
                self.regrown, room = self.regrown - block.size, room - block.size
            self.shrank_at = now
            self.free.remove(block.chunk)
            block.chunk = 0
            self.size -= block.size
            self.blocks.remove(block)

    def spans(self) -> list[Span]:
        found = []
        index: cython.Py_ssize_t = 0
        while index < self.free.chunks.count:
            if self.free.chunks.at[index].span:
                found.append(cast(Span, self.free.chunks.at[index].span))
            index += 1
        return found

    def _span(self, chunk: int32_t, size: uint64_t, label: Text | None) -> Span:
        span: Span = Span.__new__(Span)
        span.pool, span.chunk, span.size, span.label = self, chunk, size, label
        span.block = cast(Block, cast(cython.p_void, self.free.chunks.at[chunk].block))
        span.offset, span.block.empty_since = self.free.chunks.at[chunk].offset, 0
        self.free.chunks.at[chunk].span = cast(pointer[PyObject], span)
        self.used += size
        return span

    def _allocate(self, size: uint64_t, extras: cython.p_void, with_buffer: cython.bint) -> Block:
        context: Context = self.context
        api: pointer[vk.Api] = address(context.api)
        host: cython.bint = self.contents == "host buffers"
        block: Block = Block.__new__(Block)
        block.size = size
        block.coherent = context.memory_types[self.memory_type][0] & vk.MEMORY_PROPERTY_HOST_COHERENT_BIT
        info = vk.new_MemoryAllocateInfo()
        info.pNext, info.allocationSize, info.memoryTypeIndex = extras, size, self.memory_type
        addressable = vk.new_MemoryAllocateFlagsInfo()
        addressable.pNext, addressable.flags = extras, vk.MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT
        if self.contents != "images" and "bufferDeviceAddress" in context.features:
            info.pNext = address(addressable)
        needs = vk.new_MemoryRequirements()
        made: uint64_t = 0
        mapped: cython.p_void = NULL
        with context:
            if with_buffer:
                block.buffer = make_buffer(
                    context, size, _usage_for(self.contents), self.contents != "buffers", NULL, None
                )
                api.GetBufferMemoryRequirements(context.handle, block.buffer.value, address(needs))
                info.allocationSize = needs.size
            with cython.nogil:
                result = api.AllocateMemory(context.handle, address(info), NULL, address(made))
            context.check(result, "allocate memory")
            block.memory = context.own(vk.OBJECT_TYPE_DEVICE_MEMORY, made, None)
            if with_buffer:
                context.check(api.BindBufferMemory(context.handle, block.buffer.value, made, 0), "bind memory")
            if host:
                with cython.nogil:
                    result = api.MapMemory(context.handle, made, 0, vk.WHOLE_SIZE, 0, address(mapped))
                context.check(result, "map memory")
        block.mapped = cast(cython.p_char, mapped)
        self.size += size
        return block


def _size_of(block: Block) -> int:
    return block.size


@cython.no_gc
@cython.freelist(32)
@cython.cclass
class Span:
    pool: Pool
    block: Block
    offset: int
    size: int
    label: Text | None  # the name of its resource, for when memory runs out
    chunk: int32_t

    def __dealloc__(self) -> None:
        self.pool.used -= self.size
        if not self.pool.free.give_back(self.chunk):
            return
        if self.block.dedicated:
            self.pool.free.remove(self.chunk)
            self.pool.size -= self.block.size
        elif not self.pool.keeps_blocks:
            self.pool.emptied = self.pool.context.emptied = True

    @property
    def coherent(self) -> bool:
        return self.block.coherent

    def array(self) -> Array:
        """Its bytes. They stay mapped for as long as the array lives, even if the device is closed."""
        return np.frombuffer(cast(object, _Mapping(self)), _UINT8)

    def padding(self) -> uint64_t:
        """The first offset in it that suits every texel size."""
        return (STAGED_ALIGNMENT - self.offset % STAGED_ALIGNMENT) % STAGED_ALIGNMENT

    def store(self, offset: uint64_t, array: Array, alpha: uint64_t) -> None:
        """Copies in the elements of an array with any strides, tightly, and flushes them.

        Unless `alpha` is 0, the elements are red, green and blue, and those bits follow each three.
        """
        if self.block.coherent:
            self._copy(offset, array, True, alpha)
            return
        # A flush writes whole atoms. Their other bytes must be current, and no thread may invalidate them meanwhile.
        end: uint64_t = offset + (array.nbytes // 3 * 4 if alpha else array.nbytes)
        with self.pool.atoms:
            self._sync(offset, end, False)
            self._copy(offset, array, True, alpha)
            self._sync(offset, end, True)

    def zero(self) -> None:
        memset(self.block.mapped + self.offset, 0, self.size)
        self.flush(0, self.size)

    def load(self, offset: uint64_t, array: Array) -> None:
        """The reverse of `store`."""
        if not self.block.coherent:
            self.invalidate(offset, offset + array.nbytes)
        self._copy(offset, array, False, 0)

    def _copy(self, offset: uint64_t, array: Array, storing: cython.bint, alpha: uint64_t) -> None:
        if not cnp.PyArray_IS_C_CONTIGUOUS(array):
            if not storing or not (alpha or cnp.PyArray_NBYTES(array) <= SMALL):
                tight = np.ndarray(array.shape, array.dtype, self.array(), offset)
                np.copyto(tight if storing else array, array if storing else tight)
                return
            array = cnp.PyArray_GETCONTIGUOUS(array)
        mapped: cython.p_char = self.block.mapped + self.offset + offset
        host: cython.p_char = cast(cython.p_char, cnp.PyArray_DATA(array))
        job = cython.declare(Copy)
        job.target, job.source, job.cached = mapped if storing else host, host if storing else mapped, storing
        job.size, job.channel_size, job.alpha = cnp.PyArray_NBYTES(array), cnp.PyArray_ITEMSIZE(array), alpha
        copier.copy(self.pool.context, address(job))

    def flush(self, begin: uint64_t, end: uint64_t) -> None:
        """Lets the device see what the host wrote to that range."""
        if not self.block.coherent:
            self._sync(begin, end, True)

    def invalidate(self, begin: uint64_t, end: uint64_t) -> None:
        """Lets the host see what the device wrote to that range."""
        if not self.block.coherent:
            with self.pool.atoms:
                self._sync(begin, end, False)

    def _sync(self, begin: uint64_t, end: uint64_t, flush: cython.bint) -> None:
        context: Context = self.pool.context
        atom: uint64_t = context.limits["nonCoherentAtomSize"]
        area = vk.new_MappedMemoryRange()
        area.memory, area.offset = self.block.memory.value, (self.offset + begin) // atom * atom
        area.size = (self.offset + end + atom - 1) // atom * atom - area.offset
        if area.offset + area.size > self.block.size:
            area.size = vk.WHOLE_SIZE
        with context, cython.nogil:
            if flush:
                result = context.api.FlushMappedMemoryRanges(context.handle, 1, address(area))
            else:
                result = context.api.InvalidateMappedMemoryRanges(context.handle, 1, address(area))
        context.check(result, "flush or invalidate memory")


@cython.final
@cython.no_gc
@cython.cclass
class _Mapping:
    span: Span

    def __init__(self, span: Span) -> None:
        span.pool.context.ensure()
        self.span = span
        span.pool.context.export(span.block.memory.serial, 1)

    def __getbuffer__(self, view: pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.span.block.mapped + self.span.offset, self.span.size, 0, flags)

    def __dealloc__(self) -> None:
        if self.span is not None:
            self.span.pool.context.export(self.span.block.memory.serial, -1)
