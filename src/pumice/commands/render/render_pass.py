"""The render pass that users draw in. It is one step, however many draws it holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

import cython
from cython.cimports.pumice.arguments import check_int, check_name
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.render.attachments import Attachments, check_viewport
from cython.cimports.pumice.commands.render.draw_state import DrawState
from cython.cimports.pumice.commands.transfer.blits import resolve
from cython.cimports.pumice.resources.resource import label_of
from cython.cimports.pumice.vulkan import vk

from pumice.arguments import Text
from pumice.commands.queries import PassQueries, Query, Timer
from pumice.errors import UsageError
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer

FARTHEST = cython.declare(cython.int, (1 << 30) - 1)
IN_PASS = "A pass is open on this list. Leave its `with` block before recording anything else."


@cython.final
@cython.cclass
class Pass:
    """Draws to a set of attachments. Made by `Commands.render`, and used as a `with` block.

    A draw that raises leaves no trace, and the pass goes on.
    """

    recorder: Recorder
    attachments: Attachments | None  # until it has ended
    state: DrawState | None  # while it is open
    name: str | None
    entered: cython.bint
    streams_before: cython.Py_ssize_t
    steps_before: cython.Py_ssize_t

    def __init__(self, recorder: Recorder, attachments: Attachments) -> None:
        self.recorder, self.attachments, self.name = recorder, attachments, attachments.name
        recorder.unentered += 1

    def __enter__(self) -> Pass:
        if self.attachments is None or self.state is not None:
            raise UsageError("A pass is entered once. Call cmd.render again for another.")
        recorder: Recorder = self.recorder
        self._count_as_entered()
        recorder.begin()
        try:
            self.streams_before, self.steps_before = recorder.streams_before, recorder.steps_before
            self.state = DrawState(recorder, self.attachments)
            recorder.refusal, recorder.unfinished = IN_PASS, False
        finally:
            recorder.end()
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """An exception drops the whole pass, and leaves the rest of the list."""
        state, recorder = self.state, self.recorder
        if state is None:
            return
        recorder.check_idle()
        self.state = self.attachments = None
        ended: cython.bint = False
        try:
            if kind is None and state.stream is not None and recorder.streams:  # or the list has been closed
                state.attachments.end()
                if state.attachments.late_resolves is not None:
                    for source, target in state.attachments.late_resolves:
                        resolve(recorder, source, target)
                ended = True
        finally:
            if not ended:
                recorder.undo(self.streams_before, self.steps_before)
            if state.attachments.queries is not None:
                state.attachments.queries.finish(ended)
            if recorder.refusal is IN_PASS:
                recorder.refusal = None

    def close(self) -> None:
        """Ends the pass, as leaving its block does."""
        self.__exit__(None, None, None)
        self._count_as_entered()
        self.attachments = None

    def __repr__(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        if self.attachments is None:
            return f"<Pass{name}: ended>"
        views = [*self.attachments.colors, self.attachments.depth]
        return f"<Pass{name} to {', '.join([label_of(view) for view in views if view is not None])}>"

    def uniforms(self, /, **blocks: Any) -> None:
        """Values for uniform blocks, for the rest of the list. See `Commands.uniforms`."""
        state: DrawState = self._begin()
        try:
            state.needs_bind = True
            self.recorder.set_uniforms(blocks)
        finally:
            self._end(state)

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
        state: DrawState = self._begin()
        try:
            box = x, y, width, height, min_depth, max_depth
            state.attachments.set_viewport(check_viewport(self.recorder.context, box))
        finally:
            self._end(state)

    def scissor(self, x: SupportsIndex, y: SupportsIndex, width: SupportsIndex, height: SupportsIndex) -> None:
        """Later draws touch only this rectangle."""
        state: DrawState = self._begin()
        try:
            corner: vk.Offset2D = vk.Offset2D(check_int("x", x, 0, FARTHEST), check_int("y", y, 0, FARTHEST))
            size: vk.Extent2D = vk.Extent2D(
                check_int("width", width, 0, FARTHEST), check_int("height", height, 0, FARTHEST)
            )
            rectangle = vk.new_Rect2D()
            rectangle.offset, rectangle.extent = corner, size
            state.attachments.set_scissor(rectangle)
        finally:
            self._end(state)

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
        uses: Any = None,
    ) -> None:
        """Draws `count` vertices, or as many `indices`. `vertices` and `per_instance` take a buffer or a list."""
        state: DrawState = self._begin()
        try:
            state.prepare(bindings, vertices, per_instance, indices, uses)
            state.count(count, instances, first, base_vertex, first_instance)
            state.draw(push)
        finally:
            self._end(state)

    def draw_each(
        self,
        bindings: Bindings | Pipeline,
        count: SupportsIndex,
        *,
        push: Any = None,
        uniforms: Mapping[str, Any] | None = None,
        vertices: Buffer | Sequence[Buffer] | None = None,
        indices: Any = None,
        instances: SupportsIndex = 1,
        per_instance: Buffer | Sequence[Buffer] | None = None,
        first: SupportsIndex = 0,
        base_vertex: SupportsIndex = 0,
        first_instance: SupportsIndex = 0,
        uses: Any = None,
    ) -> None:
        """One draw for each row of `push`, and of each array in `uniforms={"block": rows}`, with no Python loop."""
        state: DrawState = self._begin()
        try:
            state.prepare(bindings, vertices, per_instance, indices, uses)
            state.count(count, instances, first, base_vertex, first_instance)
            state.draw_each(push, uniforms, vertices, per_instance)
        finally:
            self._end(state)

    def draw_indirect(
        self,
        bindings: Bindings | Pipeline,
        arguments: Any,
        count: SupportsIndex | Buffer | None = None,
        *,
        vertices: Buffer | Sequence[Buffer] | None = None,
        indices: Any = None,
        per_instance: Buffer | Sequence[Buffer] | None = None,
        push: Any = None,
        uses: Any = None,
    ) -> None:
        """Draws as a buffer says: `count` records, or all that it holds. `count` may be a buffer of one uint32.

        A record is four uint32 (count, instances, first, first instance), or with `indices` five (count, instances,
        first, base vertex, first instance).
        """
        state: DrawState = self._begin()
        try:
            state.prepare(bindings, vertices, per_instance, indices, uses)
            state.draw_indirect(arguments, count, push, False)
        finally:
            self._end(state)

    def draw_mesh(
        self,
        bindings: Bindings | Pipeline,
        groups: SupportsIndex | Sequence[SupportsIndex] | Buffer,
        count: SupportsIndex | Buffer | None = None,
        *,
        push: Any = None,
        uses: Any = None,
    ) -> None:
        """Runs workgroups of a pipeline's task shader, or else of its mesh shader.

        `groups` is an int, a tuple, or a buffer of records of three uint32, with `count` as in `draw_indirect`.
        """
        state: DrawState = self._begin()
        try:
            state.prepare(bindings, None, None, None, uses)
            state.draw_mesh(groups, count, push)
        finally:
            self._end(state)

    def query(self, kind: Text, *, name: Text | None = None) -> Query:
        """A `with` block whose `result` counts what its draws do. `kind` is "occlusion" or "statistics"."""
        return Query(self.recorder, self._queries(), kind, check_name(name))

    def timer(self, name: Text = "timer") -> Timer:
        """A `with` block whose `seconds` is the GPU time of the draws in it."""
        return Timer(self.recorder, self._queries(), check_name(name) or "timer")

    @cython.cfunc
    def _queries(self) -> PassQueries:
        state: DrawState = self._begin()
        try:
            attachments: Attachments = state.attachments
            if attachments.queries is None:
                views = attachments.first.part.layers if attachments.formats.view_mask else 1
                attachments.queries = PassQueries(self.recorder, views)
            queries: PassQueries = attachments.queries
            return queries
        finally:
            self._end(state)

    @cython.cfunc
    @cython.inline
    def _begin(self) -> DrawState:
        """Keeps other calls out of the list until `_end`."""
        if self.state is None or self.state.stream is None or self.recorder.stream is not self.state.stream:
            raise UsageError("This pass is not open. Draw inside `with cmd.render(...) as p:`.")
        if self.recorder.users or self.recorder.context.refusal is not None:
            self.recorder.context.ensure()
            self.recorder.check_idle()
        self.recorder.users = -1
        return self.state

    @cython.cfunc
    @cython.inline
    def _end(self, state: DrawState) -> cython.int:
        self.recorder.users = 0
        if state.unfinished:
            state.undo()
        return 0

    @cython.cfunc
    def _count_as_entered(self) -> None:
        self.recorder.unentered -= not self.entered
        self.entered = True
