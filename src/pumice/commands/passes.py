"""A render pass: one step, however many draws it holds.

No barrier can go inside it, so a use that conflicts with an earlier one raises at its draw. A draw that raises leaves
no trace. The pass remembers what is bound, and a draw that changes nothing costs two ops.

Depth starts out read-only, which lets shaders sample it. The first draw that writes it changes that use.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsFloat, SupportsIndex

import cython
import numpy as np
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.commands.recorder import Recorder, as_count
from cython.cimports.pumice.commands.turn import Turn, take
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.shaders.bindings import Bindings, Variant
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN, Use
from cython.cimports.pumice.sync.steps import Overlaps
from cython.cimports.pumice.sync.track import Track
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.context import Context
from cython.cimports.pumice.vulkan.stream import Stream, next_serial

from pumice.arguments import listed, shown, whole
from pumice.commands.attachments import checked_viewport
from pumice.commands.recorder import indirect_arguments
from pumice.errors import UnsupportedError, UsageError, suggest
from pumice.resources.home import own
from pumice.shaders.pipeline import Pipeline
from pumice.sync import access
from pumice.sync.track import DEPTH, STENCIL

GRAPHICS = cython.declare(uint16_t, vk.PIPELINE_BIND_POINT_GRAPHICS)
VERTEX_READ = cython.declare(uint64_t, access.VERTEX_READ)
VERTEX_USAGE = cython.declare(uint32_t, vk.BUFFER_USAGE_VERTEX_BUFFER_BIT)
UNLIMITED = cython.declare(uint64_t, 0xFFFFFFFF)
IN_PASS = "A pass is open on this list. Leave its `with` block before recording anything else."
STALE = cython.declare(object, object())


@cython.final
@cython.cclass
class Pass:
    """Draws to a set of attachments. Made by `Commands.render`, and used as a `with` block."""

    recorder: Recorder
    turn: Turn
    context: Context
    stream: Stream  # None unless the pass is open
    attachments: Any
    targets: Any
    name: Any
    first_viewport: Any
    ended: cython.bint
    overlaps: Overlaps
    first_step: cython.Py_ssize_t
    begin_op: cython.Py_ssize_t
    depth_uses: cython.Py_ssize_t  # where the depth attachment's uses begin and end
    depth_uses_end: cython.Py_ssize_t
    writes_depth: cython.bint
    # What is bound
    serial: uint64_t  # marks the bindings and buffers whose uses have been noted
    closes: uint64_t
    given: Any
    bindings: Bindings
    program: Any
    variant: Variant
    vertices: Any
    per_instance: Any
    element: Any
    indices: Any
    fresh_uniforms: cython.bint
    most_vertices: uint64_t
    most_instances: uint64_t
    most_indices: uint64_t

    def __init__(self, recorder: Recorder, attachments: Any, viewport: Any, name: Any) -> None:
        self.recorder, self.context, self.attachments, self.name = recorder, recorder.context, attachments, name
        self.targets, self.turn = attachments.targets, recorder.turn
        box = (0, 0, attachments.width, attachments.height) if viewport is None else viewport
        self.first_viewport = checked_viewport(self.context.limits, box)

    def __enter__(self) -> Pass:
        if self.ended or self.stream is not None:
            raise UsageError("A pass is entered once. Call cmd.render again for another.")
        with self.turn:
            self.recorder.ready()
            self.stream, self.first_step = self.recorder.stream, len(self.recorder.stream)
            self.overlaps = Overlaps(self.stream, self.stream.uses.count)
            self.recorder.refusal = IN_PASS
            self._forget()
            try:
                self._begin()
            except BaseException:
                self._end(False)
                raise
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """An exception drops the whole pass, and leaves the rest of the list."""
        if self.stream is not None:
            with self.turn:
                self._end(kind is None)

    def close(self) -> None:
        """Ends the pass, as leaving its block does."""
        self.__exit__(None, None, None)
        self.ended = True

    def __repr__(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        if self.ended:
            return f"<Pass{name}: ended>"
        attached = [*self.attachments.colors, self.attachments.depth]
        return f"<Pass{name} to {', '.join([one.view.label for one in attached if one])}>"

    def uniforms(self, /, **blocks: Any) -> None:
        """Values for uniform blocks, for the rest of the list. See `Commands.uniforms`."""
        self._ready()
        take(self.turn)
        try:
            self.fresh_uniforms = True
            self.recorder.set_uniforms(blocks)
        finally:
            self.turn.users = 0

    def viewport(
        self,
        x: SupportsFloat,
        y: SupportsFloat,
        width: SupportsFloat,
        height: SupportsFloat,
        min_depth: SupportsFloat = 0,
        max_depth: SupportsFloat = 1,
    ) -> None:
        """Where later draws land, in pixels. A negative height flips y."""
        self._ready()
        with self.turn:
            self._set_viewport(checked_viewport(self.context.limits, (x, y, width, height, min_depth, max_depth)))

    def scissor(self, x: SupportsIndex, y: SupportsIndex, width: SupportsIndex, height: SupportsIndex) -> None:
        """Later draws touch only this rectangle."""
        self._ready()
        given = {"x": x, "y": y, "width": width, "height": height}
        with self.turn:
            left, top, across, down = [whole(name, number, 0, (1 << 30) - 1) for name, number in given.items()]
            self._set_scissor(left, top, across, down)

    def draw(
        self,
        bindings: Bindings | Pipeline,
        count: SupportsIndex,
        *,
        vertices: Buffer | Sequence[Buffer] | None = None,
        indices: Any = None,
        instances: SupportsIndex = 1,
        per_instance: Buffer | Sequence[Buffer] | None = None,
        first: SupportsIndex = 0,
        base_vertex: SupportsIndex = 0,
        first_instance: SupportsIndex = 0,
        push: Any = None,
    ) -> None:
        """Draws `count` vertices, or as many `indices`. `vertices` and `per_instance` take a buffer or a list."""
        self._ready()
        take(self.turn)
        stream: Stream = self.stream
        uses_before: cython.Py_ssize_t = stream.uses.count
        ops_before: cython.Py_ssize_t = stream.ops.count
        try:
            self._prepare(bindings, vertices, per_instance, indices)
            draw: ops.Draw = self._counts(count, instances, first, base_vertex, first_instance)
            self._bind()
            if self.bindings.push_size or push is not None:
                self.recorder.push(self.bindings, push)
            self._draw(address(draw))
            self._note_depth()
        except BaseException:
            self._undo(uses_before, ops_before)
            raise
        finally:
            self.turn.users = 0

    def draw_each(
        self,
        bindings: Bindings | Pipeline,
        count: SupportsIndex,
        *,
        push: Any = None,
        uniforms: Any = None,
        vertices: Buffer | Sequence[Buffer] | None = None,
        indices: Any = None,
        instances: SupportsIndex = 1,
        per_instance: Buffer | Sequence[Buffer] | None = None,
        first: SupportsIndex = 0,
        base_vertex: SupportsIndex = 0,
        first_instance: SupportsIndex = 0,
    ) -> None:
        """One draw for each row of `push`, and of each array in `uniforms={"block": rows}`, with no Python loop."""
        self._ready()
        take(self.turn)
        uses_before: cython.Py_ssize_t = self.stream.uses.count
        ops_before: cython.Py_ssize_t = self.stream.ops.count
        try:
            self._prepare(bindings, vertices, per_instance, indices)
            draw: ops.Draw = self._counts(count, instances, first, base_vertex, first_instance)
            pushed, fed = _rows(self.bindings, push, uniforms)
            if fed:
                self._each_with_uniforms(address(draw), pushed, fed)
            else:
                self._bind()
                self._each_with_push(address(draw), pushed)
            self._note_depth()
        except BaseException:
            self._undo(uses_before, ops_before)
            raise
        finally:
            self.turn.users = 0

    def draw_indirect(
        self,
        bindings: Bindings | Pipeline,
        arguments: Any,
        count: SupportsIndex | None = None,
        *,
        vertices: Buffer | Sequence[Buffer] | None = None,
        indices: Any = None,
        per_instance: Buffer | Sequence[Buffer] | None = None,
        push: Any = None,
    ) -> None:
        """Draws as a buffer says: `count` records, or all that it holds.

        A record is four uint32 (count, instances, first, first instance), or with `indices` five (count, instances,
        first, base vertex, first instance).
        """
        self._ready()
        take(self.turn)
        uses_before: cython.Py_ssize_t = self.stream.uses.count
        ops_before: cython.Py_ssize_t = self.stream.ops.count
        try:
            self._prepare(bindings, vertices, per_instance, indices)
            size = 16 if indices is None else 20
            buffer: Buffer = indirect_arguments(self.recorder.home, arguments, size, 1)
            records = buffer.size // size if count is None else whole("count", count)
            indirect_arguments(self.recorder.home, arguments, size, records)
            most = self.context.limits["maxDrawIndirectCount"] if "multiDrawIndirect" in self.context.features else 1
            if records > most:
                raise UnsupportedError(f"This device takes {most:,} indirect draws at a time, not {records:,}.")
            self._note_buffer(buffer, size * max(records, 1), access.INDIRECT_READ, "the indirect arguments")
            self._bind()
            self.recorder.push(self.bindings, push)
            code = ops.DRAW_INDIRECT if indices is None else ops.DRAW_INDEXED_INDIRECT
            self.stream.range(code, 0, buffer.backing, buffer.begin, 0, 0).value = records
            self._note_depth()
        except BaseException:
            self._undo(uses_before, ops_before)
            raise
        finally:
            self.turn.users = 0

    # Beginning and ending

    @cython.cfunc
    @cython.inline
    def _ready(self) -> None:
        if self.stream is None or self.recorder.stream is not self.stream:
            raise UsageError("This pass is not open. Draw inside `with cmd.render(...) as p:`.")
        if self.context.refusal is not None:
            self.context.ensure()

    @cython.cfunc
    def _begin(self) -> None:
        attachments, stream = self.attachments, self.stream
        for color in attachments.colors:
            loads = color.clear is None
            self._note_view(color, access.COLOR_WRITE | access.COLOR_READ * loads, access.ATTACHMENT, not loads)
            if color.resolve:
                self._note_view(color.resolve, access.COLOR_WRITE, access.ATTACHMENT, True)
        self.depth_uses = stream.uses.count
        if depth := attachments.depth:
            self.writes_depth = attachments.cleared
            if attachments.cleared == depth.view.backing.shape.aspects:
                self._note_view(depth, access.DEPTH_CLEAR, access.ATTACHMENT, True)
            elif self.writes_depth:
                self._note_view(depth, access.DEPTH_READ | access.DEPTH_WRITE, access.ATTACHMENT, False)
            else:
                self._note_view(depth, access.DEPTH_READ, access.READ_ONLY, False)
        self.depth_uses_end = stream.uses.count

        if self.name:
            stream.begin_label(self.name)
        self.begin_op = stream.ops.count
        size: cython.size_t = sizeof(ops.BeginPass) + (len(attachments.colors) + 2) * sizeof(vk.RenderingAttachmentInfo)
        op = cast(pointer[ops.BeginPass], stream.op(ops.BEGIN_PASS, 0, size))
        op.width, op.height, op.layers = attachments.width, attachments.height, attachments.layers
        op.colors = len(attachments.colors)
        self._set_viewport(self.first_viewport)
        self._set_scissor(0, 0, attachments.width, attachments.height)

    @cython.cfunc
    def _end(self, keep: cython.bint) -> None:
        stream: Stream = self.stream
        recorder: Recorder = self.recorder
        try:
            if keep:
                self._describe(cast(pointer[ops.BeginPass], stream.ops.at + self.begin_op))
                stream.op(ops.END_PASS, 0, sizeof(ops.Op))
                if self.name:
                    stream.end_label()
                stream.end_step(f'render "{self.name}"' if self.name else "render")
        finally:
            if len(stream) == self.first_step:
                stream.truncate(self.first_step)
                recorder.watchers = []
            if recorder.refusal is IN_PASS:
                recorder.refusal = None
            self._forget()
            self.stream = self.overlaps = self.attachments = None
            self.ended = True

    @cython.cfunc
    def _describe(self, op: pointer[ops.BeginPass]) -> None:
        """Fills in the attachments, now that it is known whether depth is written."""
        infos = cast(pointer[vk.RenderingAttachmentInfo], op + 1)
        for color in self.attachments.colors:
            infos[0] = _attachment(color, color.clear is not None, True)
            if color.resolve:
                integer = color.view.facts.is_integer
                infos.resolveMode = vk.RESOLVE_MODE_SAMPLE_ZERO_BIT if integer else vk.RESOLVE_MODE_AVERAGE_BIT
                infos.resolveImageView, infos.resolveImageLayout = color.resolve.handle.value, access.ATTACHMENT
            infos += 1
        depth = self.attachments.depth
        for aspect in (DEPTH, STENCIL):
            infos[0] = vk.new_RenderingAttachmentInfo()
            if depth and depth.view.aspects & aspect:
                infos[0] = _attachment(depth, self.attachments.cleared & aspect, self.writes_depth)
            infos += 1

    @cython.cfunc
    def _set_viewport(self, viewport: Any) -> None:
        checked: vk.Viewport = viewport
        cast(pointer[ops.SetViewport], self.stream.op(ops.VIEWPORT, 0, sizeof(ops.SetViewport))).viewport = checked

    @cython.cfunc
    def _set_scissor(self, x: int32_t, y: int32_t, width: uint32_t, height: uint32_t) -> None:
        op = cast(pointer[ops.SetScissor], self.stream.op(ops.SCISSOR, 0, sizeof(ops.SetScissor)))
        op.rectangle.offset.x, op.rectangle.offset.y = x, y
        op.rectangle.extent.width, op.rectangle.extent.height = width, height

    # Uses

    @cython.cfunc
    def _note(self, use: pointer[Use], role: Any) -> None:
        """Adds a use to the pass, unless it conflicts with one that is there. `role` names it in the message."""
        clash: cython.Py_ssize_t = self.overlaps.find(use, True)
        if clash >= 0:
            raise _conflict(use, role, self.stream.uses.at + clash)
        self.stream.add(use.ledger, use.begin, use.end, use.access, use.layout, use.kind)
        self.overlaps.catch_up()

    @cython.cfunc
    def _note_view(self, attachment: Any, pairs: uint64_t, layout: int32_t, overwrite: cython.bint) -> None:
        """A depth attachment's view always takes in the stencil beside it, and the reverse."""
        view = attachment.view
        track: Track = view.backing
        use = cython.declare(Use)
        use.ledger, use.access, use.layout, use.kind = (
            address(track.ledger),
            pairs,
            layout,
            OVERWRITE if overwrite else PLAIN,
        )
        for use.begin, use.end in view.ranges(view.backing.shape.aspects):
            self._note(address(use), "an attachment")
        self.stream.keep.append(attachment.handle)

    @cython.cfunc
    def _note_buffer(self, buffer: Buffer, size: uint64_t, pairs: uint64_t, role: Any) -> None:
        use = cython.declare(Use)
        use.ledger, use.begin, use.end = address(buffer.backing.ledger), buffer.begin, buffer.begin + size
        use.access, use.layout, use.kind = pairs, 0, PLAIN
        self._note(address(use), role)

    @cython.cfunc
    @cython.inline
    def _note_depth(self) -> None:
        if self.variant.writes_depth and not self.writes_depth:
            self._write_depth()

    @cython.cfunc
    def _write_depth(self) -> None:
        uses: pointer[Use] = self.stream.uses.at
        for index in range(self.depth_uses, self.depth_uses_end):
            for later in range(self.depth_uses_end, self.stream.uses.count):
                use: pointer[Use] = uses + later
                if use.ledger == uses[index].ledger and max(use.begin, uses[index].begin) < min(
                    use.end, uses[index].end
                ):
                    raise UsageError(
                        f"{cast(Track, use.ledger.track).describe(use.begin, use.end)} is sampled while this pass "
                        f"writes it, through {self.program.linked.label}. Make that pipeline with depth_write=False, "
                        "or sample a copy."
                    )
        for index in range(self.depth_uses, self.depth_uses_end):
            uses[index].access, uses[index].layout = access.DEPTH_READ | access.DEPTH_WRITE, access.ATTACHMENT
        self.writes_depth = True
        self.overlaps.restart()
        self.recorder.watchers = []

    @cython.cfunc
    def _undo(self, uses: cython.Py_ssize_t, ops_size: cython.Py_ssize_t) -> None:
        self.stream.cut(uses, ops_size)
        self.overlaps.restart()
        self._forget()

    @cython.cfunc
    def _forget(self) -> None:
        """Makes the next draw check and bind everything again."""
        self.serial, self.closes = next_serial(), self.context.closes
        self.given = self.program = self.vertices = self.per_instance = self.element = self.indices = STALE
        self.bindings = self.variant = None

    # Binding

    @cython.cfunc
    @cython.inline
    def _prepare(self, bindings: Any, vertices: Any, per_instance: Any, indices: Any) -> None:
        if self.closes != self.context.closes:
            self._forget()
        if bindings is not self.given:
            self._use_bindings(bindings)
        if vertices is not self.vertices or per_instance is not self.per_instance:
            self._use_vertices(vertices, per_instance)
        if indices is not self.indices:
            self._use_indices(indices)

    @cython.cfunc
    def _use_bindings(self, given: Any) -> None:
        bindings: Bindings = self.recorder.checked(given)
        if bindings.compute is not None:
            raise UsageError(f"{bindings.program.linked.label} is a compute pipeline. Dispatch it outside the pass.")
        if bindings.used_by != self.serial:
            for index in range(bindings.uses.count):
                self._note(bindings.uses.at + index, bindings.records[index])
            self.recorder.hold(bindings)
            bindings.used_by = self.serial
        if bindings.program is not self.program:
            self.program, self.vertices, self.element = bindings.program, STALE, STALE
        self.given, self.bindings = given, bindings
        self.fresh_uniforms = True
        if not bindings.fed:
            self.recorder.bind(bindings, GRAPHICS)

    @cython.cfunc
    @cython.inline
    def _bind(self) -> None:
        if self.fresh_uniforms and self.bindings.fed:
            self.recorder.bind(self.bindings, GRAPHICS)
        self.fresh_uniforms = False

    @cython.cfunc
    def _use_vertices(self, vertices: Any, per_instance: Any) -> None:
        self.most_vertices = self.most_instances = UNLIMITED
        alone: cython.bint = type(vertices) is Buffer and per_instance is None
        if alone and cast(Buffer, vertices).element is self.element:
            self.most_vertices = self._use_source(0, cast(Buffer, vertices))
        else:
            groups = [listed(vertices), listed(per_instance)]
            for buffer in groups[0] + groups[1]:
                if type(buffer) is not Buffer:
                    raise TypeError(
                        f"vertices and per_instance take buffers, not {shown(buffer)}. Use gpu.buffer(array)."
                    )
            elements = [tuple([buffer.element for buffer in group]) for group in groups]
            variant: Variant = self.program.variant(self.targets, elements[0], elements[1])
            if variant is not self.variant:
                self.variant = variant
                self.stream.keep.append(variant.pipeline)
                op = cast(pointer[ops.Pipeline], self.stream.op(ops.PIPELINE, GRAPHICS, sizeof(ops.Pipeline)))
                op.handle = variant.pipeline.value
            self.element = vertices.element if alone else STALE
            for index, buffer in enumerate(groups[0]):
                self.most_vertices = min(self.most_vertices, self._use_source(index, buffer))
            for index, buffer in enumerate(groups[1], len(groups[0])):
                self.most_instances = min(self.most_instances, self._use_source(index, buffer))
        self.vertices = STALE if isinstance(vertices, list) else vertices  # a list may change before the next draw
        self.per_instance = STALE if isinstance(per_instance, list) else per_instance

    @cython.cfunc
    def _use_source(self, binding: uint16_t, buffer: Buffer) -> uint64_t:
        """Binds one vertex buffer, and tells how many vertices it holds."""
        extent: uint32_t = self.variant.extents[binding]
        if buffer.as_vertices != self.serial:
            if buffer.home is not self.recorder.home or buffer.shut or not buffer.backing.usage & VERTEX_USAGE:
                own(self.recorder.home, "vertices", buffer, Buffer, "a buffer").need("vertex")
            if not extent:
                buffer.ensure()
                return UNLIMITED
            self._note_buffer(buffer, buffer.size, VERTEX_READ, "vertices")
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

    @cython.cfunc
    def _use_indices(self, indices: Any) -> None:
        if indices is not None:
            if type(indices) is not Buffer or cast(Buffer, indices).as_indices != self.serial:
                own(self.recorder.home, "indices", indices, Buffer, "a buffer").need("index")
                if indices.dtype.kind not in "iu" or indices.dtype.itemsize not in (2, 4):
                    raise UsageError(f"Indices are uint16 or uint32, but {indices.label} holds {indices.dtype}.")
                self._note_buffer(indices, indices.size, access.INDEX_READ, "indices")
            buffer: Buffer = indices
            buffer.as_indices = self.serial
            width: uint32_t = buffer.dtype.itemsize
            kind = vk.INDEX_TYPE_UINT16 if width == 2 else vk.INDEX_TYPE_UINT32
            self.stream.range(ops.INDICES, kind, buffer.backing, buffer.begin, buffer.size, 0)
            self.most_indices = min(buffer.size // width, UNLIMITED)
        self.indices = indices

    # Drawing

    @cython.cfunc
    @cython.inline
    def _counts(self, count: Any, instances: Any, first: Any, base_vertex: Any, first_instance: Any) -> ops.Draw:
        draw = cython.declare(ops.Draw)
        draw.op.detail = self.indices is not None
        draw.count = as_count("count", count)
        draw.instances = 1 if instances is ONE else as_count("instances", instances)
        draw.first = 0 if first is ZERO else as_count("first", first)
        draw.first_instance = 0 if first_instance is ZERO else as_count("first_instance", first_instance)
        draw.base_vertex = 0 if base_vertex is ZERO else whole("base_vertex", base_vertex, -(1 << 31), (1 << 31) - 1)
        most: uint64_t = self.most_indices if draw.op.detail else self.most_vertices
        if cast(uint64_t, draw.first) + draw.count > most:
            raise _overrun("indices" if draw.op.detail else "vertices", draw.first, draw.count, most)
        if cast(uint64_t, draw.first_instance) + draw.instances > self.most_instances:
            raise _overrun("instances", draw.first_instance, draw.instances, self.most_instances)
        if draw.base_vertex and not draw.op.detail:
            raise UsageError("base_vertex is added to indices. Without them, use first=.")
        return draw

    @cython.cfunc
    @cython.inline
    def _draw(self, draw: pointer[ops.Draw]) -> None:
        op = cast(
            pointer[ops.Draw], self.stream.op(ops.DRAW_INDEXED if draw.op.detail else ops.DRAW, 0, sizeof(ops.Draw))
        )
        op.count, op.instances, op.first, op.first_instance = (
            draw.count,
            draw.instances,
            draw.first,
            draw.first_instance,
        )
        op.base_vertex = draw.base_vertex

    @cython.cfunc
    def _each_with_push(self, draw: pointer[ops.Draw], pushed: Any) -> None:
        rows = cython.declare(cython.const[uint8_t][:, ::1], pushed)
        size: uint32_t = rows.shape[1]
        start: cython.Py_ssize_t = 0
        while start < rows.shape[0]:
            count: uint32_t = min(rows.shape[0] - start, 1 << 16)
            op = cast(
                pointer[ops.DrawEach],
                self.stream.op(ops.DRAW_EACH, draw.op.detail, sizeof(ops.DrawEach) + count * size),
            )
            draw.op = op.draw.op
            op.draw, op.rows, op.row_size = draw[0], count, size
            op.layout, op.stages = self.bindings.layout, self.bindings.push_stages
            memcpy(op + 1, address(rows[start, 0]), count * size)
            start += count

    @cython.cfunc
    def _each_with_uniforms(self, draw: pointer[ops.Draw], pushed: Any, fed: dict[str, Any]) -> None:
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
                self._draw(draw)
        finally:
            recorder.uniforms, self.fresh_uniforms = kept, True


ZERO = cython.declare(object, 0)
ONE = cython.declare(object, 1)


@cython.cfunc
def _attachment(attachment: Any, clear: cython.bint, written: cython.bint) -> vk.RenderingAttachmentInfo:
    info = vk.new_RenderingAttachmentInfo()
    info.imageView, info.imageLayout = attachment.handle.value, access.ATTACHMENT if written else access.READ_ONLY
    info.loadOp = vk.ATTACHMENT_LOAD_OP_CLEAR if clear else vk.ATTACHMENT_LOAD_OP_LOAD
    info.storeOp = vk.ATTACHMENT_STORE_OP_STORE if written else vk.ATTACHMENT_STORE_OP_NONE
    if clear:
        value: bytes = attachment.clear
        memcpy(address(info.clearValue), cast(cython.p_char, value), 16)
    return info


@cython.cfunc
def _rows(bindings: Bindings, push: Any, uniforms: Any) -> Any:
    """The packed rows of push constants, padded to words, and those of each uniform block."""
    label = bindings.program.linked.label
    if not isinstance(uniforms, dict | None):
        raise TypeError(f'uniforms takes a dict such as {{"block": rows}}, not {shown(uniforms)}.')
    if (push is None) != (bindings.push is None):
        raise UsageError(
            f"{label} has {'push constants, so it takes rows for' if push is None else 'no push constants for'} push=."
        )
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


@cython.cfunc
def _conflict(use: pointer[Use], role: Any, other: pointer[Use]) -> Any:
    track: Track = cast(Track, use.ledger.track)
    place = track.describe(max(use.begin, other.begin), min(use.end, other.end))
    role = role if isinstance(role, str) else f"`{role.name}`"
    doing = {"drawn to": "draws to", "attached": "attaches", "written": "writes", "sampled": "samples", "read": "reads"}
    earlier = doing[access.verb(other.access)]
    fix = "Bind a view of another mip or layer, or draw to another image" if earlier == "draws to" else "Use two passes"
    return UsageError(f"{place} is {access.verb(use.access)} as {role} while this pass {earlier} it. {fix}.")
