"""What a pass has bound. A draw checks and records only what it changes, so one that changes nothing is one op.

Each draw is `prepare`, then perhaps `count`, then one of the `draw` methods. If any raises, `undo` removes them all.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.pumice.commands.recorder import as_count
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.command_stream import CommandStream, next_serial

from pumice.arguments import as_list, check_int
from pumice.commands.recorder import Recorder, indirect_arguments
from pumice.commands.render.rendering import Rendering
from pumice.errors import UnsupportedError, UsageError, shown, suggest
from pumice.pipelines.bindings import Bindings, Variant
from pumice.resources.buffer import Buffer
from pumice.resources.home import own
from pumice.sync import access

GRAPHICS = cython.declare(uint16_t, vk.PIPELINE_BIND_POINT_GRAPHICS)
VERTEX_READ = cython.declare(uint64_t, access.VERTEX_READ)
VERTEX_USAGE = cython.declare(uint32_t, vk.BUFFER_USAGE_VERTEX_BUFFER_BIT)
UNLIMITED = cython.declare(uint64_t, 0xFFFFFFFF)
MOST_ROWS = cython.declare(cython.Py_ssize_t, 1 << 16)  # of one op, whose size has 32 bits
STALE = cython.declare(object, object())  # equal to no argument
NO_BUFFER = cython.declare(object, object())
# Small ints are shared objects, so comparing pointers recognises an argument that was left at its default.
ZERO = cython.declare(object, 0)
ONE = cython.declare(object, 1)


class Drawing:
    serial: int  # marks the bindings and buffers whose uses have been noted
    closes: int
    bindings: Bindings
    variant: Variant
    counts: Any
    rows_begin: int  # of the op that may take more rows
    rows_end: int
    fresh_uniforms: bool
    most_vertices: int
    most_instances: int
    most_indices: int
    # The last draw's arguments, and what was derived from them
    given: Any
    vertices: Any
    per_instance: Any
    indices: Any
    program: Any
    element: Any

    def __init__(self, recorder: Recorder, rendering: Rendering) -> None:
        self.recorder, self.rendering = recorder, rendering
        self.context, self.stream = recorder.context, rendering.stream
        self.variants: dict[object, Any] = {}  # for each pipeline, its last kind of vertex and the variant for it
        self._forget()

    def prepare(self, bindings: Any, vertices: Any, per_instance: Any, indices: Any) -> cython.int:
        self.uses_before, self.ops_before = self.stream.uses.count, self.stream.ops.count
        if self.closes != self.context.closes:
            self._forget()
        if bindings is not self.given:
            self._use_bindings(bindings)
        if vertices is not self.vertices or per_instance is not self.per_instance:
            self._use_vertices(vertices, per_instance)
        if indices is not self.indices:
            self._use_indices(indices)
        return 0

    def count(self, count: Any, instances: Any, first: Any, base_vertex: Any, first_instance: Any) -> cython.int:
        draw: pointer[ops.Draw] = address(self.counts)
        draw.op.detail = self.indices is not None
        draw.count = as_count("count", count)
        draw.instances = 1 if instances is ONE else as_count("instances", instances)
        draw.first = 0 if first is ZERO else as_count("first", first)
        draw.first_instance = 0 if first_instance is ZERO else as_count("first_instance", first_instance)
        draw.base_vertex = (
            0 if base_vertex is ZERO else check_int("base_vertex", base_vertex, -(1 << 31), (1 << 31) - 1)
        )
        most: uint64_t = self.most_indices if draw.op.detail else self.most_vertices
        if cast(uint64_t, draw.first) + draw.count > most:
            raise _overrun("indices" if draw.op.detail else "vertices", draw.first, draw.count, most)
        if cast(uint64_t, draw.first_instance) + draw.instances > self.most_instances:
            raise _overrun("instances", draw.first_instance, draw.instances, self.most_instances)
        if draw.base_vertex and not draw.op.detail:
            raise UsageError("base_vertex is added to indices. Without them, use first=.")
        return 0

    def draw(self, push: Any) -> cython.int:
        size: cython.Py_ssize_t = self.bindings.push_size
        self._bind_uniforms()
        if type(push) is bytes and len(cast(bytes, push)) == size and size and not size % 8:
            self._note_depth()
            return self._add_row(cast(bytes, push), size)
        if size or push is not None:
            self.recorder.push(self.bindings, push)
        self._add_draw()
        return self._note_depth()

    def draw_each(self, push: Any, uniforms: Any) -> None:
        pushed, fed = _packed_rows(self.bindings, push, uniforms)
        if fed:
            self._each_with_uniforms(pushed, fed)
        else:
            self._bind_uniforms()
            self._each_with_push(pushed)
        self._note_depth()

    def draw_indirect(self, arguments: Any, count: Any, push: Any) -> None:
        size = 16 if self.indices is None else 20  # of a VkDrawIndirectCommand, or of an indexed one
        buffer: Buffer = indirect_arguments(self.recorder.home, arguments, size, 1)
        records = buffer.size // size if count is None else check_int("count", count)
        indirect_arguments(self.recorder.home, arguments, size, records)
        most = self.context.limits["maxDrawIndirectCount"] if "multiDrawIndirect" in self.context.features else 1
        if records > most:
            raise UnsupportedError(f"This device takes {most:,} indirect draws at a time, not {records:,}.")
        self.rendering.note_buffer(buffer, size * max(records, 1), access.INDIRECT_READ, "the indirect arguments")
        self._bind_uniforms()
        self.recorder.push(self.bindings, push)
        if self.indices is not None:
            _bind_alone(self.stream, self.indices)
        code = ops.DRAW_INDIRECT if self.indices is None else ops.DRAW_INDEXED_INDIRECT
        self.stream.range(code, 0, buffer.backing, buffer.begin, 0, 0).value = records
        self._note_depth()

    def undo(self) -> None:
        self.stream.cut(self.uses_before, self.ops_before)
        self.rendering.overlaps.restart()
        self._forget()

    def _forget(self) -> None:
        """Makes the next draw check and bind everything again."""
        self.serial, self.closes = next_serial(), self.context.closes
        self.rows_begin, self.rows_end = 0, -1
        self.given = self.program = self.vertices = self.per_instance = self.element = self.indices = STALE
        self.bindings = self.variant = None  # type: ignore[assignment]

    def _use_bindings(self, given: Any) -> None:
        bindings: Bindings = self.recorder.checked(given)
        if bindings.compute is not None:
            raise UsageError(f"{bindings.program.linked.label} is a compute pipeline. Dispatch it outside the pass.")
        if bindings.used_by != self.serial:
            for index in range(bindings.uses.count):
                self.rendering.note(bindings.uses.at + index, bindings.records[index])
            self.recorder.hold(bindings)
            bindings.used_by = self.serial
        if bindings.program is not self.program:
            self.program, self.vertices, self.element = bindings.program, STALE, STALE
        self.given, self.bindings = given, bindings
        self.fresh_uniforms = True
        if not bindings.fed:
            self.recorder.bind(bindings, GRAPHICS)

    def _use_vertices(self, vertices: Any, per_instance: Any) -> None:
        self.most_vertices = self.most_instances = UNLIMITED
        if per_instance is None and (vertices is None or type(vertices) is Buffer):
            element = NO_BUFFER if vertices is None else cast(Buffer, vertices).element
            if element is not self.element:
                last = self.variants.get(self.program)
                if last is None or last[0] is not element:
                    elements = () if vertices is None else (element,)
                    last = element, self.program.variant(self.rendering.attachments.targets, elements, ())
                    self.variants[self.program] = last
                self._use_variant(last[1])
                self.element = element
            if vertices is not None:
                self.most_vertices = self._use_source(0, cast(Buffer, vertices))
        else:
            first, second = as_list(vertices), as_list(per_instance)
            targets = self.rendering.attachments.targets
            self._use_variant(self.program.variant(targets, _elements(first), _elements(second)))
            self.element = STALE
            for index, buffer in enumerate(first):
                self.most_vertices = min(self.most_vertices, self._use_source(index, buffer))
            for index, buffer in enumerate(second, len(first)):
                self.most_instances = min(self.most_instances, self._use_source(index, buffer))
        self.vertices = STALE if isinstance(vertices, list) else vertices  # a list may change before the next draw
        self.per_instance = STALE if isinstance(per_instance, list) else per_instance

    def _use_variant(self, variant: Variant) -> None:
        if variant is not self.variant:
            self.variant = variant
            self.stream.keep.append(variant.pipeline)
            op = cast(pointer[ops.Pipeline], self.stream.op(ops.PIPELINE, GRAPHICS, sizeof(ops.Pipeline)))
            op.handle = variant.pipeline.value

    def _use_source(self, binding: uint16_t, buffer: Buffer) -> uint64_t:
        """Binds one vertex buffer, and tells how many vertices it holds."""
        extent: uint32_t = self.variant.extents[binding]
        if buffer.as_vertices != self.serial:
            if buffer.home is not self.recorder.home or buffer.shut or not buffer.backing.usage & VERTEX_USAGE:
                own(self.recorder.home, "vertices", buffer, Buffer, "a buffer").need("vertex")
            if not extent:
                buffer.ensure()
                return UNLIMITED
            self.rendering.note_buffer(buffer, buffer.size, VERTEX_READ, "vertices")
            buffer.as_vertices = self.serial
        if not extent:
            return UNLIMITED
        if buffer.begin & (self.variant.alignments[binding] - 1):
            raise UsageError(
                f"{buffer.label} can't hold these vertices, which start at a multiple of "
                f"{self.variant.alignments[binding]} bytes."
            )
        self.stream.range(ops.VERTICES, binding, buffer.backing, buffer.begin, buffer.size, 0)
        return 0 if buffer.size < extent else (buffer.size - extent) // self.variant.strides[binding] + 1

    def _use_indices(self, indices: Any) -> None:
        if indices is not None:
            if type(indices) is not Buffer or cast(Buffer, indices).as_indices != self.serial:
                own(self.recorder.home, "indices", indices, Buffer, "a buffer").need("index")
                if indices.dtype.kind not in "iu" or indices.dtype.itemsize not in (2, 4):
                    raise UsageError(f"Indices are uint16 or uint32, but {indices.label} holds {indices.dtype}.")
                self.rendering.note_buffer(indices, indices.size, access.INDEX_READ, "indices")
            buffer: Buffer = indices
            buffer.as_indices = self.serial
            width: uint32_t = buffer.dtype.itemsize
            kind = vk.INDEX_TYPE_UINT16 if width == 2 else vk.INDEX_TYPE_UINT32
            self.stream.range(ops.INDICES, kind, buffer.backing, buffer.begin, buffer.size, 0)
            self.most_indices = min(buffer.size // width, UNLIMITED)
        self.indices = indices

    def _bind_uniforms(self) -> cython.int:
        if self.fresh_uniforms and self.bindings.fed:
            self.recorder.bind(self.bindings, GRAPHICS)
        self.fresh_uniforms = False
        return 0

    def _add_draw(self) -> cython.int:
        code = ops.DRAW_INDEXED if self.counts.op.detail else ops.DRAW
        op = cast(pointer[ops.Draw], self.stream.op(code, 0, sizeof(ops.Draw)))
        memcpy(address(op.count), address(self.counts.count), sizeof(ops.Draw) - sizeof(ops.Op))
        return 0

    def _note_depth(self) -> cython.int:
        if self.variant.writes_depth and not self.rendering.writes_depth:
            self.rendering.write_depth(self.program.linked.label)
            self.recorder.watchers = []
        return 0

    def _add_rows(self, count: uint32_t, size: uint32_t) -> pointer[ops.DrawEach]:
        """An op for that many equal draws, with room for the push constants of each."""
        room: cython.size_t = sizeof(ops.DrawEach) + count * size
        op: pointer[ops.DrawEach] = cast(
            pointer[ops.DrawEach], self.stream.op(ops.DRAW_EACH, self.counts.op.detail, room)
        )
        self.counts.op = op.draw.op
        op.draw, op.rows, op.row_size = self.counts, count, size
        op.layout, op.stages = self.bindings.layout, self.bindings.push_stages
        return op

    def _add_row(self, push: cython.p_const_char, size: cython.Py_ssize_t) -> cython.int:
        """A draw that differs from the last in its push constants alone becomes one more row of that op."""
        stream = self.stream
        op = cast(pointer[ops.DrawEach], stream.ops.at + self.rows_begin)
        if (
            self.rows_end != stream.ops.count
            or op.rows == MOST_ROWS
            or op.draw.op.detail != self.counts.op.detail
            or memcmp(address(op.draw.count), address(self.counts.count), sizeof(ops.Draw) - sizeof(ops.Op))
        ):
            self.rows_begin = stream.ops.count
            self._add_rows(0, size)
        start: cython.Py_ssize_t = extend(address(stream.ops), size)
        memcpy(stream.ops.at + start, push, size)
        op = cast(pointer[ops.DrawEach], stream.ops.at + self.rows_begin)
        op.rows += 1
        op.draw.op.size += size
        self.rows_end = stream.ops.count
        return 0

    def _each_with_push(self, pushed: Any) -> None:
        rows = cython.declare(cython.const[uint8_t][:, ::1], pushed)
        size: uint32_t = rows.shape[1]
        start: cython.Py_ssize_t = 0
        while start < rows.shape[0]:
            count: uint32_t = min(rows.shape[0] - start, MOST_ROWS)
            op: pointer[ops.DrawEach] = self._add_rows(count, size)
            memcpy(op + 1, address(rows[start, 0]), count * size)
            start += count

    def _each_with_uniforms(self, pushed: Any, fed: dict[str, Any]) -> None:
        """The list's own values of those blocks are left as they were."""
        recorder: Recorder = self.recorder
        columns = [(name, rows.tobytes(), rows.shape[1]) for name, rows in fed.items()]
        pushes: bytes = b"" if pushed is None else pushed.tobytes()
        push_size: cython.Py_ssize_t = self.bindings.push_size
        padded: cython.Py_ssize_t = (push_size + 3) // 4 * 4
        kept = recorder.uniforms
        recorder.uniforms = {name: uniform for name, uniform in kept.items() if name not in fed}
        row: cython.Py_ssize_t
        size: cython.Py_ssize_t
        data: bytes
        try:
            for row in range(len(next(iter(fed.values())))):
                for name, data, size in columns:
                    recorder.set_uniform(name, data[row * size : (row + 1) * size])
                recorder.bind(self.bindings, GRAPHICS)
                if push_size:
                    recorder.push(self.bindings, pushes[row * padded : row * padded + push_size])
                self._add_draw()
        finally:
            recorder.uniforms, self.fresh_uniforms = kept, True


@cython.cfunc
def _bind_alone(stream: CommandStream, indices: Buffer) -> None:
    """Binds a small buffer by a VkBuffer of its own, so that an unchecked count can't reach its neighbours."""
    handle: uint64_t = indices.backing.whole_handle()
    kind = vk.INDEX_TYPE_UINT16 if indices.dtype.itemsize == 2 else vk.INDEX_TYPE_UINT32
    op: pointer[ops.Range] = stream.range(ops.INDICES, kind, indices.backing, 0, indices.size, 0)
    op.buffer, op.offset = handle, indices.begin


@cython.cfunc
def _elements(buffers: Any) -> Any:
    for buffer in buffers:
        if type(buffer) is not Buffer:
            raise TypeError(f"vertices and per_instance take buffers, not {shown(buffer)}. Use gpu.buffer(array).")
    return tuple([buffer.element for buffer in buffers])


@cython.cfunc
def _packed_rows(bindings: Bindings, push: Any, uniforms: Any) -> Any:
    """The packed rows of push constants, padded to words, and those of each uniform block."""
    label = bindings.program.linked.label
    if not isinstance(uniforms, dict | None):
        raise TypeError(f'uniforms takes a dict such as {{"block": rows}}, not {shown(uniforms)}.')
    if push is None and bindings.push is not None:
        raise UsageError(f"{label} has push constants, so it takes rows for push=.")
    if push is not None and bindings.push is None:
        raise UsageError(f"{label} has no push constants for push=.")
    blocks = bindings.fed_blocks()
    fed = {}
    for name, rows in (uniforms or {}).items():
        if name not in blocks:
            raise UsageError(f"{label} has no uniform block {shown(name)} to feed.{suggest(name, blocks)}")
        fed[name] = blocks[name].pack_rows(rows)
    pushed = None if push is None else bindings.push.pack_rows(push)
    if pushed is not None and bindings.push_size % 4:
        pushed = np.pad(pushed, ((0, 0), (0, 4 - bindings.push_size % 4)))
    counts = {len(rows) for rows in [pushed, *fed.values()] if rows is not None}
    if len(counts) != 1:
        raise UsageError(
            f"draw_each takes push=, uniforms= or both, with equal numbers of rows, not {sorted(counts) or 'none'}."
        )
    return pushed, fed


@cython.cfunc
def _overrun(noun: Any, first: uint64_t, count: uint64_t, most: uint64_t) -> Any:
    return UsageError(f"This draw takes {noun} {first} to {first + count}, but there are only {most:,}.")
