"""What a pass has bound. A draw checks and records only what it changes, so one that changes nothing is one op.

Each draw is `prepare`, then perhaps `count`, then one of the `draw` methods. If any raises, `undo` removes them all.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.arguments import as_tuple, check_int
from cython.cimports.pumice.commands.compute import count_groups
from cython.cimports.pumice.commands.pointers import use_pointers
from cython.cimports.pumice.commands.recorder import Uniform
from cython.cimports.pumice.pipelines.pipeline import check_bindings
from cython.cimports.pumice.pipelines.program import Feed
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.sync.records import PLAIN, Use
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.sync.table_checks import check_command
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.command_stream import next_serial

from pumice.arrays import Array
from pumice.commands.recorder import Recorder
from pumice.commands.render.attachments import Attachments
from pumice.errors import UnsupportedError, UsageError, shown, suggest
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.program import Program, Variant, VariantKey
from pumice.resources.buffer import Buffer
from pumice.sync import access
from pumice.vulkan.command_stream import CommandStream

VERTEX_READ = cython.declare(uint64_t, access.VERTEX_READ)
INDEX_READ = cython.declare(uint64_t, access.INDEX_READ)
UNLIMITED = cython.declare(uint64_t, 0xFFFFFFFF)
MOST_REPEATS = cython.declare(cython.Py_ssize_t, 0xFFFF)
STALE = cython.declare(object, object())  # equal to no argument
# Small ints are shared objects, so comparing pointers recognises an argument that was left at its default.
ZERO = cython.declare(object, 0)
ONE = cython.declare(object, 1)

cnp.import_array()


@cython.freelist(4)
@cython.cclass
class DrawState:
    serial: int  # marks the bindings and buffers whose uses the pass has
    closes: int
    uses_before: int  # the draw that is under way
    ops_before: int
    unfinished: bool

    # The last draw's arguments, and what was derived from them
    given: object
    given_count: object
    vertices: object
    per_instance: object
    indices: object
    uses: object
    bindings: Bindings
    program: Program
    key: VariantKey | None
    variant: Variant
    needs_bind: bool
    counts: ops.Draw
    draw_op: int  # where its op begins and ends, unless it was of another kind
    draw_end: int
    most_vertices: int
    most_instances: int
    most_indices: int
    instance_limit: int  # of the pass

    def __init__(self, recorder: Recorder, attachments: Attachments) -> None:
        self.recorder, self.attachments, self.stream = recorder, attachments, recorder.stream
        multiview: cython.bint = attachments.formats.view_mask != 0
        self.instance_limit = recorder.context.limits["maxMultiviewInstanceIndex"] + 1 if multiview else UNLIMITED
        self.buffers: list[Buffer] = []  # it starts with the vertex buffers, and is kept since a new one takes long
        attachments.begin(self.stream)
        self._forget()

    def prepare(self, bindings: Any, vertices: Any, per_instance: Any, indices: Any, uses: Any) -> cython.int:
        if self.stream.is_full():
            self._begin_again()
        self.uses_before, self.ops_before, self.unfinished = self.stream.uses.count, self.stream.ops.count, True
        if self.closes != self.recorder.context.closes:
            self._forget()
        if bindings is not self.given:
            self._use_bindings(bindings)
        if vertices is not self.vertices or per_instance is not self.per_instance:
            self._use_vertices(vertices, per_instance)
        if indices is not self.indices:
            self._use_indices(indices)
        self.uses = uses
        return 0

    def count(self, count: Any, instances: Any, first: Any, base_vertex: Any, first_instance: Any) -> cython.int:
        if self.variant.most_groups is not None:
            raise _wrong_draw(self.program, False)
        draw: pointer[ops.Draw] = address(self.counts)
        if count is not self.given_count:
            self.given_count = STALE
            draw.count = check_int("count", count)
            self.given_count = count if type(count) is int else STALE
        draw.instances = 1 if instances is ONE else check_int("instances", instances)
        draw.first = 0 if first is ZERO else check_int("first", first)
        draw.first_instance = 0 if first_instance is ZERO else check_int("first_instance", first_instance)
        draw.base_vertex = (
            0 if base_vertex is ZERO else check_int("base_vertex", base_vertex, -(1 << 31), (1 << 31) - 1)
        )
        most: uint64_t = self.most_vertices if self.indices is None else self.most_indices
        if cast(uint64_t, draw.first) + draw.count > most:
            raise _overrun("vertices" if self.indices is None else "indices", draw.first, draw.count, most)
        if cast(uint64_t, draw.first_instance) + draw.instances > self.most_instances:
            raise _overrun("instances", draw.first_instance, draw.instances, self.most_instances)
        if draw.base_vertex and self.indices is None:
            raise UsageError("base_vertex is added to indices. Without them, use first=.")
        return 0

    def draw(self, push: Any) -> cython.int:
        """One that differs from the last only in its push constants is another repeat of that op."""
        if self.needs_bind or self.stream.ops.count != self.draw_end or not self._can_repeat():
            self.draw_op = self._add_draws(0) - sizeof(ops.Draw) - self.stream.ops.at
        start: cython.Py_ssize_t = sizeof(ops.Draw) + self._last_draw().repeats * self.program.push_size
        size: cython.Py_ssize_t = (start + self.program.push_size + 7) // 8 * 8
        extend(address(self.stream.ops), self.draw_op + size - self.stream.ops.count)
        found = None if self.program.pointers is None else self.recorder.pointer_list(self.program)
        self.program.pack_push(push, self.stream.ops.at + self.draw_op + start, found)
        self._finish()
        self._last_draw().repeats += 1
        self._last_draw().op.size, self.draw_end = size, self.draw_op + size
        return 0

    def _last_draw(self) -> pointer[ops.Draw]:
        op: pointer[ops.Draw] = cast(pointer[ops.Draw], self.stream.ops.at + self.draw_op)
        return op

    def _can_repeat(self) -> cython.bint:
        last, new = self._last_draw(), address(self.counts)
        return bool(
            last.count == new.count
            and last.instances == new.instances
            and last.first == new.first
            and last.first_instance == new.first_instance
            and last.base_vertex == new.base_vertex
            and last.op.detail == (self.indices is not None)
            and last.repeats < MOST_REPEATS
        )

    def draw_each(self, push: Any, uniforms: Any, vertices: Any, per_instance: Any) -> None:
        program: Program = self.program
        found = self.recorder.pointer_list(program)
        fed: dict[str, Array] = _pack_uniform_rows(self.bindings, uniforms, found)
        program.check_push(push)
        pushed = None if program.push is None else program.push.pack_rows(push, found)
        counts = {len(packed) for packed in [pushed, *fed.values()] if packed is not None}
        if len(counts) != 1:
            raise UsageError(
                f"draw_each takes push=, uniforms= or both, with equal numbers of rows, not {sorted(counts) or 'none'}."
            )
        rows: cython.Py_ssize_t = counts.pop()
        start: cython.Py_ssize_t = 0
        if fed:
            self._each_with_uniforms(pushed, fed, rows, vertices, per_instance)
        while not fed and start < rows:
            repeats: cython.Py_ssize_t = min(rows - start, MOST_REPEATS)
            memcpy(self._add_draws(repeats), cnp.PyArray_GETPTR1(pushed, start), repeats * program.push_size)
            start += repeats
        self._finish()

    def draw_indirect(self, arguments: Any, count: Any, push: Any, meshes: cython.bint) -> None:
        if meshes != (self.variant.most_groups is not None):
            raise _wrong_draw(self.program, meshes)
        size: uint64_t = ops.MESH_RECORD if meshes else ops.PLAIN_RECORD if self.indices is None else ops.INDEXED_RECORD
        counter: Buffer | None = _check_counter(self.recorder, count) if type(count) is Buffer else None
        every: cython.bint = count is None or counter is not None
        given: uint64_t = 1 if every else check_int("count", count)
        buffer: Buffer = self.recorder.check_indirect(arguments, size * max(given, 1))
        records: uint64_t = buffer.size // size if every else given
        context = self.recorder.context
        most: uint32_t = context.core_limits.maxDrawIndirectCount if "multiDrawIndirect" in context.features else 1
        if records > most:
            raise UnsupportedError(f"This device takes {most:,} indirect draws at a time, not {records:,}.")
        self._use_buffer(buffer, size * max(records, 1), access.INDIRECT_READ, "the indirect arguments")
        if counter is not None:
            self._use_buffer(counter, 4, access.INDIRECT_READ, "the count")
        self.recorder.bind(self.bindings)
        self.recorder.push(self.program, push)
        if self.indices is not None:
            self._bind_indices_alone()
        self._add_indirect(buffer, size, records, counter)
        if counter is not None and (no_limit := self.recorder.builtins.no_limit()) is not None:
            self._use_buffer(no_limit, 4, access.INDIRECT_READ, "the count")
            self._add_indirect(buffer, size, 0, no_limit)
        self._finish()

    def _add_indirect(self, buffer: Buffer, size: uint16_t, records: uint32_t, counter: Buffer | None) -> None:
        op = cast(pointer[ops.DrawIndirect], self.stream.op(ops.DRAW_INDIRECT, size, sizeof(ops.DrawIndirect)))
        op.buffer, op.offset = buffer.backing.ledger.handle, buffer.backing.ledger.offset + buffer.offset
        op.records, op.count_buffer = records, 0 if counter is None else counter.backing.ledger.handle
        op.count_offset = 0 if counter is None else counter.backing.ledger.offset + counter.offset

    def draw_mesh(self, groups: Any, count: Any, push: Any) -> None:
        if (most := self.variant.most_groups) is None:
            raise _wrong_draw(self.program, True)
        if self.attachments.queries is not None and self.attachments.queries.counts_vertices():
            raise UsageError("Vulkan allows no mesh draw in a query of statistics. Draw it outside that block.")
        if type(groups) is Buffer:
            self.draw_indirect(groups, count, push, True)
            return
        if count is not None:
            raise UsageError("count goes with a buffer of groups. For more workgroups, give larger numbers.")
        counts = cython.declare(uint32_t[3])
        count_groups("groups", groups, NULL, counts)
        total: cython.double = cast(cython.double, counts[0]) * counts[1] * counts[2]
        if counts[0] > most[0] or counts[1] > most[1] or counts[2] > most[2] or total > most[3]:
            raise UsageError(
                f"This draw has {counts[0], counts[1], counts[2]} groups, and this device allows {most[:3]}, and "
                f"{most[3]:,} in all."
            )
        if self.needs_bind:
            self.recorder.bind(self.bindings)
            self.needs_bind = False
        self.recorder.push(self.program, push)
        op = cast(pointer[ops.Dispatch], self.stream.op(ops.DRAW_MESH, 0, sizeof(ops.Dispatch)))
        op.x, op.y, op.z = counts[0], counts[1], counts[2]
        self._finish()

    def undo(self) -> None:
        self.stream.cut(self.uses_before, self.ops_before)
        self.attachments.reindex()
        self._forget()
        self.unfinished = False

    def _finish(self) -> cython.int:
        if self.program.pointers is not None or self.uses is not None:
            use_pointers(self.recorder, self.bindings, self.uses, self.attachments.overlaps, self.uses_before)
        if self.stream.table_uses.count and self.stream.uses.count > self.uses_before:
            check_command(self.stream, self.uses_before, self.attachments.overlaps)
        if self.variant.writes_depth and not self.attachments.writes_depth:
            self.attachments.write_depth(self.program.label)
        self.unfinished = False
        return 0

    def _forget(self) -> None:
        """Makes the next draw check and bind everything again."""
        self.serial, self.closes, self.draw_end = next_serial(), self.recorder.context.closes, -1
        self.given = self.given_count = self.vertices = self.per_instance = self.indices = STALE
        self.program, self.variant = cast(Program, None), cast(Variant, None)

    def _begin_again(self) -> None:
        """Ends the pass, and goes on with its contents in a new stream."""
        self.attachments.end()
        self.attachments.keep_contents()
        self.recorder.next_stream()
        self.stream = self.recorder.stream
        try:
            self.attachments.begin(self.stream)
        except BaseException:  # an attachment has been closed, so no more can be drawn
            self.stream.truncate(0)
            self.stream = cast(CommandStream, None)
            raise
        self._forget()

    def _use_bindings(self, given: Any) -> None:
        bindings: Bindings = check_bindings(self.recorder.context, given)
        if bindings.program is not self.program:
            if bindings.program.kind != "graphics":
                raise bindings.program.wrong_kind()
            self.program, self.vertices, self.key = bindings.program, STALE, None
        if bindings.used_by != self.serial:
            for index in range(bindings.uses.count):
                self.attachments.use(bindings.uses.at + index, cast(str, bindings.roles[index]))
            bindings.used_by = self.serial
        self.given, self.bindings, self.needs_bind = given, bindings, True

    def _use_vertices(self, vertices: Any, per_instance: Any) -> None:
        per_vertex: cython.Py_ssize_t = self._gather(vertices, 0)
        count: cython.Py_ssize_t = per_vertex if per_instance is None else self._gather(per_instance, per_vertex)
        if self.key is None or not self.key.takes(self.buffers, count, per_vertex):
            self.key = self.program.variant(address(self.attachments.formats), self.buffers, count, per_vertex)
            if self.key.variant is not self.variant:
                self.variant = self.key.variant
                self.variant.bind(self.stream)
        self.most_vertices, self.most_instances = UNLIMITED, self.instance_limit
        for index in range(count):
            held: uint64_t = self._use_vertex_buffer(index, self.buffers[index])
            if index < per_vertex:
                self.most_vertices = min(self.most_vertices, held)
            else:
                self.most_instances = min(self.most_instances, held)
        self.vertices = STALE if isinstance(vertices, list) else vertices  # a list may change before the next draw
        self.per_instance = STALE if isinstance(per_instance, list) else per_instance

    def _gather(self, given: Any, place: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Puts a buffer, or several, in `buffers` from that place on, and returns the next."""
        if not isinstance(given, (tuple, list)):
            return place if given is None else self._put(given, place)
        for buffer in as_tuple(given):
            place = self._put(buffer, place)
        return place

    def _put(self, buffer: Any, place: cython.Py_ssize_t) -> cython.Py_ssize_t:
        if type(buffer) is not Buffer:
            raise TypeError(f"vertices and per_instance take buffers, not {shown(buffer)}. Use gpu.buffer(array).")
        if place < len(self.buffers):
            self.buffers[place] = buffer
        else:
            self.buffers.append(buffer)
        return place + 1

    def _use_vertex_buffer(self, binding: uint16_t, buffer: Buffer) -> uint64_t:
        """Binds it, and tells how many vertices it holds."""
        extent: uint32_t = self.variant.extents[binding]
        if buffer.as_vertices != self.serial:
            check_resource(self.recorder.submitter, "vertices", buffer, Buffer, "a buffer")
            buffer.backing.check_buffer_usage(vk.BUFFER_USAGE_VERTEX_BUFFER_BIT)
            if extent:
                self._use_buffer(buffer, buffer.size, VERTEX_READ, "vertices")
                buffer.as_vertices = self.serial
        if not extent:
            return UNLIMITED
        if buffer.offset & (self.variant.alignments[binding] - 1):
            raise UsageError(
                f"{buffer.label()} can't hold these vertices, which start at a multiple of "
                f"{self.variant.alignments[binding]} bytes."
            )
        self.stream.range(ops.VERTICES, binding, buffer.backing, buffer.offset, buffer.size, 0)
        return 0 if buffer.size < extent else (buffer.size - extent) // self.variant.strides[binding] + 1

    def _use_indices(self, indices: Any) -> None:
        if indices is not None:
            buffer = cast(Buffer, indices)
            if type(indices) is not Buffer or buffer.as_indices != self.serial:
                check_resource(self.recorder.submitter, "indices", indices, Buffer, "a buffer")
                buffer.backing.check_buffer_usage(vk.BUFFER_USAGE_INDEX_BUFFER_BIT)
                if buffer.item_size not in (2, 4) or cast(cnp.dtype, buffer.dtype).kind not in b"iu":
                    raise UsageError(f"Indices are uint16 or uint32, but {buffer.label()} holds {buffer.dtype}.")
                if buffer.offset % buffer.item_size:
                    raise UsageError(f"{buffer.label()} can't hold indices, which start at a multiple of their size.")
                self._use_buffer(buffer, buffer.size, INDEX_READ, "indices")
                buffer.as_indices = self.serial
            self.stream.range(ops.INDICES, _index_type(buffer), buffer.backing, buffer.offset, buffer.size, 0)
            self.most_indices = min(buffer.size // buffer.item_size, UNLIMITED)
        self.indices = indices

    def _bind_indices_alone(self) -> None:
        """In a VkBuffer of their own, so that an unchecked count can't reach a small buffer's neighbours."""
        indices = cast(Buffer, self.indices)
        if indices.offset and self.recorder.context.faults.ignores_index_offsets:
            driver = self.recorder.context.adapter.driver
            raise UnsupportedError(
                f"In an indirect draw, {driver} would ignore where {indices.label()} starts. Pass the whole buffer, "
                "and put the start in each record's first index."
            )
        handle: uint64_t = indices.backing.whole_handle()
        op = self.stream.range(ops.INDICES, _index_type(indices), indices.backing, 0, indices.size, 0)
        op.buffer, op.offset = handle, indices.offset

    def _use_buffer(self, buffer: Buffer, size: uint64_t, pairs: uint64_t, role: str) -> cython.int:
        use = cython.declare(Use)
        use.ledger, use.begin, use.end = address(buffer.backing.ledger), buffer.offset, buffer.offset + size
        use.access, use.layout, use.kind = pairs, 0, PLAIN
        return self.attachments.use(address(use), role)

    def _add_draws(self, repeats: uint16_t) -> cython.p_char:
        """Adds so many equal draws, and returns the room for their push constants."""
        if self.needs_bind:
            self.recorder.bind(self.bindings)
            self.needs_bind = False
        size: cython.size_t = sizeof(ops.Draw) + cast(cython.size_t, repeats) * self.program.push_size
        op = cast(pointer[ops.Draw], self.stream.op(ops.DRAW, self.indices is not None, size))
        self.counts.op, self.counts.repeats, self.counts.push_size = op.op, repeats, self.program.push_size
        op[0] = self.counts
        return cast(cython.p_char, op + 1)

    def _each_with_uniforms(
        self, pushed: Array | None, fed: dict[str, Array], rows: cython.Py_ssize_t, vertices: Any, per_instance: Any
    ) -> None:
        """The list's own values of those blocks are left as they were."""
        recorder: Recorder = self.recorder
        kept = recorder.swap_uniforms({name: value for name, value in recorder.uniforms.items() if name not in fed})
        feed: Feed
        columns = [
            (feed, recorder.uniform(name), fed[name]) for name, feed in _fed(self.bindings).items() if name in fed
        ]
        uniform: Uniform
        try:
            for row in range(rows):
                if self.stream.is_full():
                    bindings, indices = self.given, self.indices
                    self._finish()
                    self.prepare(bindings, vertices, per_instance, indices, self.uses)
                for feed, uniform, packed in columns:
                    uniform.offset, uniform.stream = self.stream.uniform_size, self.stream.serial
                    uniform.signature = feed.packer.signature
                    memcpy(
                        self.stream.add_uniform(max(feed.packer.size, 1)),
                        cnp.PyArray_GETPTR1(packed, row),
                        feed.packer.size,
                    )
                self.needs_bind = True
                push = self._add_draws(1)
                if pushed is not None:
                    memcpy(push, cnp.PyArray_GETPTR1(pushed, row), self.program.push_size)
        finally:
            recorder.swap_uniforms(kept)
            self.needs_bind = True


@cython.cfunc
def _pack_uniform_rows(bindings: Bindings, uniforms: Any, found: list[object] | None) -> dict[str, Array]:
    if uniforms is None:
        return {}
    if not isinstance(uniforms, dict):
        raise TypeError(f'uniforms takes a dict such as {{"block": rows}}, not {shown(uniforms)}.')
    feeds = _fed(bindings)
    for name in uniforms:
        if name not in feeds:
            raise UsageError(
                f"{bindings.program.label} has no uniform block {shown(name)} to feed.{suggest(name, feeds)}"
            )
    return {name: cast(Feed, feeds[name]).packer.pack_rows(rows, found) for name, rows in uniforms.items()}


@cython.cfunc
def _fed(bindings: Bindings) -> dict[str, Feed]:
    """The blocks that have no buffer, by each of their names."""
    feeds = [feed for index, feed in enumerate(bindings.program.feeds) if bindings.fed >> index & 1]
    return {each.name: each for feed in feeds for each in (feed, *cast(Feed, feed).overrides)}


@cython.cfunc
@cython.exceptval(check=False)
def _index_type(indices: Buffer) -> uint16_t:
    return vk.INDEX_TYPE_UINT16 if indices.item_size == 2 else vk.INDEX_TYPE_UINT32


@cython.cfunc
def _check_counter(recorder: Recorder, count: Any) -> Buffer:
    if "drawIndirectCount" not in recorder.context.features:
        raise UnsupportedError("A count in a buffer needs drawIndirectCount, which this device lacks.")
    counter: Buffer = recorder.check_indirect(count, 4)
    first = counter.dtype[0].base if counter.dtype.names else counter.dtype
    if counter.row is not None and (first.kind not in "iu" or first.itemsize != 4):
        raise UsageError(f"A count is a uint32, but {counter.label()} holds {counter.dtype}.")
    return counter


@cython.cfunc
def _wrong_draw(program: Program, meshes: cython.bint) -> UsageError:
    has, call = ("no", "draw") if meshes else ("a", "draw_mesh")
    return UsageError(f"{program.label} has {has} mesh shader. Use it with {call}.")


@cython.cfunc
def _overrun(noun: str, first: uint64_t, count: uint64_t, most: uint64_t) -> UsageError:
    return UsageError(f"This draw takes {noun} {first} to {first + count}, but there are only {most:,}.")
