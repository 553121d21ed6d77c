"""Recorded commands with all that they need: the unit that is submitted.

The methods here and in `transfers` check nothing. The commands package calls them once the arguments are known good.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN
from cython.cimports.pumice.sync.support import Bytes, extend
from cython.cimports.pumice.vulkan import ops, vk

from pumice.errors import UsageError
from pumice.sync import access
from pumice.sync.steps import StepList
from pumice.vulkan.backing import Backing
from pumice.vulkan.context import Context, Handle

COPY_READ = cython.declare(uint64_t, access.COPY_READ)
COPY_WRITE = cython.declare(uint64_t, access.COPY_WRITE)
UNIFORM_LIMIT = cython.declare(uint64_t, 1 << 30)
STAGED_ALIGNMENT = 96  # a multiple of 4 and of every texel size
_serials = cython.declare(uint64_t, 0)


def next_serial() -> uint64_t:
    global _serials
    _serials += 1
    return _serials


@cython.no_gc_clear
@cython.cclass
class CommandStream(StepList):
    uniforms: Bytes  # (size, bytes) records, which are spread out to the device's alignment at each submit
    uniform_size: int
    staged_size: int
    label: bytes | None  # its name, for debuggers
    ends_batch: bool  # it hands a resource to another queue

    def __init__(self, context: Context, queue: Any) -> None:
        self.context, self.queue, self.serial = context, queue, next_serial()
        self.keep: list[object] = []  # what the ops point to, other than resources
        self.ring_sets: list[Any] = []  # the descriptor sets that point at the uniform ring
        self.staged: list[tuple[int, Any]] = []  # (offset, array): host data to stage at each submit

    def __dealloc__(self) -> None:
        free(self.uniforms.at)

    @property
    def submitted(self) -> bool:
        """Whether a queue has taken it, even if the submit then raised."""
        return bool(self.submitted_steps)

    def op(self, code: uint16_t, detail: uint16_t, size: cython.size_t) -> cython.p_void:
        """Room for one op, with its header filled in. The pointer is good until the next call."""
        self.writable()
        size = (size + 7) // 8 * 8
        start: cython.Py_ssize_t = extend(address(self.ops), size)
        op = cast(pointer[ops.Op], self.ops.at + start)
        op.code, op.detail, op.size = code, detail, size
        return op

    def stage(self, data: Any) -> int:
        """Keeps an array that nothing else refers to, and returns its offset among the staged bytes."""
        self.writable()
        offset = self.staged_size
        self.staged.append((offset, data))
        self.staged_size += (data.nbytes + STAGED_ALIGNMENT - 1) // STAGED_ALIGNMENT * STAGED_ALIGNMENT
        return offset

    def add_uniform(self, data: cython.p_const_char, size: cython.size_t) -> uint32_t:
        self.writable()
        if self.uniform_size > UNIFORM_LIMIT:
            raise UsageError("One list can hold 1 GiB of uniforms. Submit it and start another.")
        start: cython.Py_ssize_t = extend(address(self.uniforms), 4 + (size + 3) // 4 * 4)
        cast(pointer[uint32_t], self.uniforms.at + start)[0] = size
        memcpy(self.uniforms.at + start + 4, data, size)
        offset: uint32_t = self.uniform_size
        self.uniform_size += (size + self.context.uniform_alignment - 1) & -self.context.uniform_alignment
        return offset

    def place_uniforms(self, ring: cython.p_char) -> None:
        record: cython.p_char = self.uniforms.at
        while record < self.uniforms.at + self.uniforms.count:
            size: uint32_t = cast(pointer[uint32_t], record)[0]
            memcpy(ring, record + 4, size)
            ring += (size + self.context.uniform_alignment - 1) & -self.context.uniform_alignment
            record += 4 + (size + 3) // 4 * 4

    def range(
        self, code: uint16_t, detail: uint16_t, buffer: Backing, offset: uint64_t, size: uint64_t, extra: cython.size_t
    ) -> pointer[ops.Range]:
        op: pointer[ops.Range] = cast(pointer[ops.Range], self.op(code, detail, sizeof(ops.Range) + extra))
        op.buffer, op.offset, op.size = buffer.ledger.handle, buffer.ledger.offset + offset, size
        return op

    def copy_buffer(
        self, src: Backing, src_offset: uint64_t, dst: Backing, dst_offset: uint64_t, size: uint64_t
    ) -> None:
        self.add(address(src.ledger), src_offset, src_offset + size, COPY_READ, 0, PLAIN)
        self.add(address(dst.ledger), dst_offset, dst_offset + size, COPY_WRITE, 0, OVERWRITE)
        op = cast(pointer[ops.CopyBuffer], self.op(ops.COPY_BUFFER, 0, sizeof(ops.CopyBuffer)))
        op.src, op.dst, op.region.size = src.ledger.handle, dst.ledger.handle, size
        op.region.srcOffset, op.region.dstOffset = src.ledger.offset + src_offset, dst.ledger.offset + dst_offset
        self.end_step("copy")

    def barrier(self, src: Any, dst: Any, by_region: cython.bint) -> None:
        """A global barrier between two (stages, accesses) masks."""
        op = cast(pointer[ops.Barrier], self.op(ops.BARRIER, by_region, sizeof(ops.Barrier)))
        op.barrier = vk.new_MemoryBarrier2()
        op.barrier.srcStageMask, op.barrier.srcAccessMask = src
        op.barrier.dstStageMask, op.barrier.dstAccessMask = dst

    def timestamp(self, pool: Handle, query: uint16_t) -> None:
        self.keep.append(pool)
        cast(pointer[ops.Pipeline], self.op(ops.TIMESTAMP, query, sizeof(ops.Pipeline))).handle = pool.value

    def set_name(self, name: Any) -> None:
        self.name = name
        if "VK_EXT_debug_utils" in self.context.instance.extensions:
            self.label = name.encode(errors="replace")

    def begin_label(self, name: Any) -> None:
        if "VK_EXT_debug_utils" in self.context.instance.extensions:
            text: bytes = name.encode(errors="replace")[:1024].decode(errors="ignore").encode() + b"\0"
            op = cast(pointer[ops.Op], self.op(ops.BEGIN_LABEL, 0, sizeof(ops.Op) + len(text)))
            memcpy(op + 1, cast(cython.p_char, text), len(text))

    def end_label(self) -> None:
        if "VK_EXT_debug_utils" in self.context.instance.extensions:
            self.op(ops.END_LABEL, 0, sizeof(ops.Op))

    def callback(self, function: Callable[[int], object]) -> None:
        self.keep.append(function)
        self.calls_back = True
        op = cast(pointer[ops.Callback], self.op(ops.CALLBACK, 0, sizeof(ops.Callback)))
        op.function = cast(pointer[PyObject], function)
