"""Recorded commands with all that they need: the unit that is submitted.

The methods here and in `transfers` check nothing. The commands package calls them once the arguments are known good.
"""

from __future__ import annotations

from collections.abc import Callable

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN, Ledger, Run
from cython.cimports.pumice.sync.support import Bytes, extend
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.structs import MOST_SETS, MOST_UNIFORMS, STAGED_ALIGNMENT
from cython.cimports.pumice.vulkan.table_set import TableSet
from cython.cimports.pumice.vulkan.write_groups import WriteGroup

from pumice.arrays import Array
from pumice.sync.access import Scope
from pumice.sync.steps import StepList
from pumice.sync.table_state import Hold
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box
from pumice.vulkan.context import Context
from pumice.vulkan.descriptors import DescriptorSet
from pumice.vulkan.queue import Queue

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
    set_count: int  # the sets that it uses, and its binds with dynamic offsets
    image_transfers: int  # its copies, blits and resolves from one image to another
    write_groups: dict[int, WriteGroup]  # for each image, the latest
    claims: Backing | None  # the resource that it writes a piece of, which other threads must wait for
    build: tuple[Backing, bool] | None  # it stands for one build, or refit, which each submit records anew
    table_sets: list[TableSet] | None
    table_versions: tuple[object, ...] | None  # of a replay, the versions of those that it was encoded with
    hold: Hold | None  # its latest on the buffers that have addresses
    leases: list[object] | None  # on the replays that stand for it
    opened_by: int  # the thread in whose `with` block it is the first stream
    calls_back: bool
    ends_batch: bool  # it hands a resource to another queue

    def __init__(self, context: Context, queue: Queue) -> None:
        self.context, self.queue, self.serial = context, queue, next_serial()
        self.keep: list[object] = []  # what the ops point to, other than resources
        self.sets: list[DescriptorSet] = []
        self.staged: list[tuple[int, Box, Array]] = []  # host data to stage at each submit, with its offset there

    def __dealloc__(self) -> None:
        free(self.uniforms.at)

    @property
    def submitted(self) -> bool:
        """Whether a queue has taken it, even if the submit then raised."""
        return bool(self.submitted_steps)

    def op(self, code: uint16_t, detail: uint16_t, size: cython.size_t) -> cython.p_void:
        """Room for one op, with its header filled in. The pointer is good until the next call."""
        if self.submits:
            self.writable()
        size = (size + 7) // 8 * 8
        start: cython.Py_ssize_t = extend(address(self.ops), size)
        op = cast(pointer[ops.Op], self.ops.at + start)
        op.code, op.detail, op.size = code, detail, size
        return op

    def is_full(self) -> cython.bint:
        """Whether recording should go on in another stream, so that a submit can end a batch in between."""
        return bool(self.set_count >= MOST_SETS or self.uniform_size >= MOST_UNIFORMS)

    def absorb(self, other: CommandStream) -> None:
        """Takes over all of another stream."""
        assert not (other.staged_size or other.uniform_size or other.table_uses.count)
        self.keep += other.keep
        self.sets += other.sets
        self.take_steps(other)
        self.set_count += other.set_count
        self.image_transfers += other.image_transfers

    def use_box(self, box: Box, access: uint64_t, layout: int32_t, kind: uint8_t) -> cython.int:
        for index in range(box.count_runs()):
            run: Run = box.run(index)
            self.add(address(box.backing.ledger), run.begin, run.end, access, layout, kind)
        return 0

    def write_box(self, box: Box, access: uint64_t, layout: int32_t) -> cython.int:
        """Adds the uses of a command that writes every texel or byte of the box."""
        ledger: pointer[Ledger] = address(box.backing.ledger)
        if box.format is None:
            run: Run = Run(begin=0, end=ledger.length) if box.whole else box.run(0)
            self.add(ledger, run.begin, run.end, access, layout, OVERWRITE)
        elif box.whole:
            # Where depth and stencil are tracked as one, writing one of them must keep the other.
            partly: cython.bint = not ledger.plane_aspects[1] and ledger.plane_aspects[0] != box.part.aspects
            self.use_box(box, access, layout, PLAIN if partly else OVERWRITE)
        else:
            first: cython.Py_ssize_t = self.uses.count
            group: uint32_t = self._group_of(box)
            self.use_box(box, access, layout, PLAIN)
            for index in range(first, self.uses.count):
                self.uses.at[index].group = group
        return 0

    def _group_of(self, box: Box) -> uint32_t:
        if self.write_groups is None:
            self.write_groups = {}
        group: WriteGroup | None = self.write_groups.get(box.backing.serial)
        if group is None or not group.admit(box):
            group = self.write_groups[box.backing.serial] = WriteGroup.__new__(WriteGroup)
            self.groups += 1
            group.number = self.groups
            group.admit(box)
        return group.number

    def bind(
        self, descriptors: DescriptorSet, number: uint16_t, offsets: pointer[uint32_t], count: uint32_t
    ) -> cython.int:
        """Binds a set of the last pipeline's layout, with its dynamic offsets."""
        if descriptors.kept_by != self.serial:
            descriptors.kept_by = self.serial
            self.sets.append(descriptors)
            self.set_count += 1
        self.set_count += count != 0
        op = cast(pointer[ops.Bind], self.op(ops.BIND, number, sizeof(ops.Bind) + 4 * count))
        op.set, op.count = address(descriptors.handle), count
        for index in range(count):
            cast(pointer[uint32_t], op + 1)[index] = offsets[index]
        return 0

    def bind_tables(self, tables: list[TableSet]) -> cython.int:
        """Binds them as the sets from 1 on."""
        for index in range(len(tables)):
            table: TableSet = tables[index]
            if table.kept_by != self.serial:
                table.kept_by, self.table_sets = self.serial, self.table_sets or []
                self.table_sets.append(table)
            op = cast(pointer[ops.Bind], self.op(ops.BIND, index + 1, sizeof(ops.Bind)))
            op.set, op.count = address(table.handle), 0
        return 0

    def stage(self, box: Box, array: Array) -> uint64_t:
        """Keeps a box's new contents, which must not change, and returns their offset among the staged bytes."""
        self.writable()
        offset: uint64_t = self.staged_size
        self.staged.append((offset, box, array))
        self.staged_size += (box.nbytes() + STAGED_ALIGNMENT - 1) // STAGED_ALIGNMENT * STAGED_ALIGNMENT
        return offset

    def add_uniform(self, size: cython.size_t) -> cython.p_char:
        """Room for a block that will lie at the offset which `uniform_size` had. It is good until the next call."""
        self.writable()
        start: cython.Py_ssize_t = extend(address(self.uniforms), 4 + (size + 3) // 4 * 4)
        cast(pointer[uint32_t], self.uniforms.at + start)[0] = size
        self.uniform_size += (size + self.context.uniform_alignment - 1) & -self.context.uniform_alignment
        return self.uniforms.at + start + 4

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

    def barrier(self, src: Scope, dst: Scope, by_region: cython.bint) -> None:
        """A global barrier between two (stages, accesses) masks."""
        op = cast(pointer[ops.Barrier], self.op(ops.BARRIER, by_region, sizeof(ops.Barrier)))
        op.barrier = vk.new_MemoryBarrier2()
        op.barrier.srcStageMask, op.barrier.srcAccessMask = src
        op.barrier.dstStageMask, op.barrier.dstAccessMask = dst

    def set_name(self, name: str) -> None:
        self.name = name
        if "VK_EXT_debug_utils" in self.context.instance.extensions:
            self.label = name.encode(errors="replace")

    def begin_label(self, name: str) -> None:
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
