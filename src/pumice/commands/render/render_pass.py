"""The render pass that users draw in. It is one step, however many draws it holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

import cython
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.render.draw_state import Drawing
from cython.cimports.pumice.commands.render.rendering import Rendering
from cython.cimports.pumice.commands.turn import Turn, take

from pumice.arguments import check_int
from pumice.commands.render.attachments import checked_viewport
from pumice.errors import UsageError
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer

IN_PASS = "A pass is open on this list. Leave its `with` block before recording anything else."


@cython.final
@cython.cclass
class Pass:
    """Draws to a set of attachments. Made by `Commands.render`, and used as a `with` block.

    A draw that raises leaves no trace, and the pass goes on.
    """

    recorder: Recorder
    turn: Turn
    drawing: Drawing  # None unless the pass is open
    attachments: Any  # None once it has ended
    name: Any
    first_viewport: Any
    first_step: cython.Py_ssize_t

    def __init__(self, recorder: Recorder, attachments: Any, viewport: Any, name: Any) -> None:
        self.recorder, self.turn, self.attachments, self.name = recorder, recorder.turn, attachments, name
        self.first_viewport = None if viewport is None else checked_viewport(recorder.context.limits, viewport)

    def __enter__(self) -> Pass:
        if self.attachments is None or self.drawing is not None:
            raise UsageError("A pass is entered once. Call cmd.render again for another.")
        with self.turn:
            self.recorder.ready()
            self.first_step = len(self.recorder.stream)
            self.drawing = Drawing(self.recorder, Rendering(self.recorder.stream, self.attachments, self.name))
            self.recorder.refusal = IN_PASS
            try:
                self.drawing.rendering.begin(self.first_viewport)
            except BaseException:
                self._end(False)
                raise
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        """An exception drops the whole pass, and leaves the rest of the list."""
        if self.drawing is not None:
            with self.turn:
                self._end(kind is None)

    def close(self) -> None:
        """Ends the pass, as leaving its block does."""
        self.__exit__(None, None, None)
        self.attachments = None

    def __repr__(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        if self.attachments is None:
            return f"<Pass{name}: ended>"
        attached = [*self.attachments.colors, self.attachments.depth]
        return f"<Pass{name} to {', '.join([one.view.label for one in attached if one])}>"

    def uniforms(self, /, **blocks: Any) -> None:
        """Values for uniform blocks, for the rest of the list. See `Commands.uniforms`."""
        drawing: Drawing = self._take()
        try:
            drawing.fresh_uniforms = True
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
        drawing: Drawing = self._take()
        try:
            box = x, y, width, height, min_depth, max_depth
            drawing.rendering.set_viewport(checked_viewport(drawing.context.limits, box))
        finally:
            self.turn.users = 0

    def scissor(self, x: SupportsIndex, y: SupportsIndex, width: SupportsIndex, height: SupportsIndex) -> None:
        """Later draws touch only this rectangle."""
        drawing: Drawing = self._take()
        try:
            given = {"x": x, "y": y, "width": width, "height": height}
            left, top, across, down = [check_int(name, number, 0, (1 << 30) - 1) for name, number in given.items()]
            drawing.rendering.set_scissor(left, top, across, down)
        finally:
            self.turn.users = 0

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
        drawing: Drawing = self._take()
        try:
            drawing.prepare(bindings, vertices, per_instance, indices)
            drawing.count(count, instances, first, base_vertex, first_instance)
            drawing.draw(push)
        except BaseException:
            drawing.undo()
            raise
        finally:
            self.turn.users = 0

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
    ) -> None:
        """One draw for each row of `push`, and of each array in `uniforms={"block": rows}`, with no Python loop."""
        drawing: Drawing = self._take()
        try:
            drawing.prepare(bindings, vertices, per_instance, indices)
            drawing.count(count, instances, first, base_vertex, first_instance)
            drawing.draw_each(push, uniforms)
        except BaseException:
            drawing.undo()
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
        drawing: Drawing = self._take()
        try:
            drawing.prepare(bindings, vertices, per_instance, indices)
            drawing.draw_indirect(arguments, count, push)
        except BaseException:
            drawing.undo()
            raise
        finally:
            self.turn.users = 0

    @cython.cfunc
    @cython.inline
    def _take(self) -> Drawing:
        """Takes the list's turn, which the caller gives back."""
        if self.drawing is None or self.recorder.stream is not self.drawing.stream:
            raise UsageError("This pass is not open. Draw inside `with cmd.render(...) as p:`.")
        if self.drawing.context.refusal is not None:
            self.drawing.context.ensure()
        take(self.turn)
        return self.drawing

    @cython.cfunc
    def _end(self, keep: cython.bint) -> None:
        drawing: Drawing = self.drawing
        self.drawing = self.attachments = None
        try:
            if keep:
                drawing.rendering.end()
        finally:
            if len(drawing.stream) == self.first_step:
                drawing.stream.truncate(self.first_step)
                self.recorder.watchers = []
            if self.recorder.refusal is IN_PASS:
                self.recorder.refusal = None
