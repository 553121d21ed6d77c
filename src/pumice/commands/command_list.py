"""The command list that users record."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, SupportsFloat, SupportsIndex

import cython
from cython import cast
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.turn import Turn, take
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.submission.submitter import Submitter, Ticket

from pumice.arguments import Flag, Text, check_name
from pumice.commands.queries import Timer
from pumice.commands.raw import escape
from pumice.commands.raw.states import State
from pumice.commands.render.attachments import Attachments
from pumice.commands.render.render_pass import Pass
from pumice.commands.transfer import blits, clears, copies, mips
from pumice.commands.transfer.scatter import scatter
from pumice.errors import UsageError, shown
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.image import View
from pumice.resources.texels import Texels


@cython.final
@cython.cclass
class Commands:
    """Commands that give the result they would if each ran alone, in order. Made by `Device.commands`.

    As a `with` block, it is submitted on leaving, and dropped on an exception. Otherwise `Device.submit` runs it, any
    number of times. A command that raises leaves the list as it was.
    """

    recorder: Recorder
    turn: Turn
    thread: Any  # that entered its `with` block
    name = cython.declare(object, visibility="readonly")
    __weakref__ = cython.declare(object)

    def __init__(self, shop: Any, queue: Any, name: Any) -> None:
        self.recorder = Recorder(shop, queue)
        self.turn = self.recorder.turn
        self.name = None if name is None else check_name(name)
        if self.name is not None:
            self.recorder.stream.set_name(self.name)

    @property
    def ticket(self) -> Ticket | None:
        """The ticket of its last submit."""
        return self.recorder.receipt[0]

    def __enter__(self) -> Commands:
        self.recorder.ready()
        if self.thread is not None:
            raise UsageError("This list's `with` block is already open.")
        self.thread = PyThread_get_thread_ident()
        self.recorder.submitter.open_lists.setdefault(self.thread, []).append(self.recorder)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._leave()
        try:
            if kind is None and self.recorder.streams:
                submit(self.recorder.submitter, (self,))
        finally:
            self.recorder.close("This list's `with` block has ended. To submit a list again, use gpu.submit instead.")

    def close(self) -> None:
        """Drops the commands and lets go of their resources. What has been submitted still runs."""
        self._leave()
        self.recorder.close("This list is closed.")

    @cython.cfunc
    def _leave(self) -> None:
        if self.thread is not None:
            open_lists = self.recorder.submitter.open_lists
            open_lists[self.thread].remove(self.recorder)
            if not open_lists[self.thread]:
                del open_lists[self.thread]
            self.thread = None

    def __repr__(self) -> str:
        streams = self.recorder.streams
        state = f"{sum(map(len, streams))} steps" if streams else "closed"
        return f"<Commands{f' {self.name!r}' if self.name else ''} for {self.recorder.role}: {state}>"

    def copy(
        self,
        src: Buffer | Texels | Sequence[Buffer | Texels],
        dst: Buffer | Texels | Sequence[Buffer | Texels],
        *,
        row_pitch: SupportsIndex | None = None,
        rows: SupportsIndex | None = None,
    ) -> None:
        """Copies stored bytes between buffers and images, or between two equally long lists of them.

        Between images with equally many mips, it copies them all, and otherwise the first. For a buffer that holds
        texels, `row_pitch` is the bytes from row to row, and `rows` the rows of texels from layer to layer.
        """
        recorder: Recorder = self.recorder
        if type(src) is Buffer and type(dst) is Buffer and row_pitch is None and rows is None:
            a, b = cast(Buffer, src), cast(Buffer, dst)
            usable = a.home is recorder.home and b.home is recorder.home and not (a.shut or b.shut)
            usable = usable and not (a.backing.ledger.closed or b.backing.ledger.closed)
            apart = a.backing is not b.backing or a.begin + a.size <= b.begin or b.begin + b.size <= a.begin
            if usable and apart and a.size == b.size:
                take(self.turn)
                try:
                    recorder.ready()
                    recorder.stream.copy_buffer(a.backing, a.begin, b.backing, b.begin, a.size)
                finally:
                    self.turn.users = 0
                return
        with self.turn:
            if row_pitch is not None or rows is not None or not scatter(recorder, src, dst):
                copies.copy(recorder, src, dst, row_pitch, rows)

    def blit(
        self,
        src: Texels | Sequence[Texels],
        dst: Texels | Sequence[Texels],
        *,
        filter: Text = "linear",
        flip: Text = "",
    ) -> None:
        """Scales and converts. `filter` is "linear" or "nearest", and `flip` is "x", "y" or "xy"."""
        with self.turn:
            blits.blit(self.recorder, src, dst, filter, flip)

    def resolve(self, src: Texels | Sequence[Texels], dst: Texels | Sequence[Texels]) -> None:
        """Averages the samples of a multisampled image into a plain one."""
        with self.turn:
            blits.resolve(self.recorder, src, dst)

    def clear(
        self,
        image: Texels | Sequence[Texels],
        color: Any = None,
        *,
        depth: SupportsFloat | None = None,
        stencil: SupportsIndex | None = None,
    ) -> None:
        """Sets every mip of an image, a view, a region or a list of them. With no value, it reads as new again."""
        with self.turn:
            clears.clear(self.recorder, image, color, depth, stencil)

    def fill(self, buffer: Any, value: Any) -> None:
        """Sets every 32-bit word to an int, or to a float's bits."""
        with self.turn:
            copies.fill(self.recorder, buffer, value)

    def write(
        self,
        dst: Buffer | Texels,
        data: Any,
        *,
        row_pitch: SupportsIndex | None = None,
        rows: SupportsIndex | None = None,
    ) -> None:
        """Takes the data as it is now, and lands it at this point of the list."""
        with self.turn:
            copies.write(self.recorder, dst, data, row_pitch, rows)

    def generate_mips(self, image: View, *, alpha: Text | SupportsFloat | None = None) -> None:
        """Fills every mip after the first, in linear light.

        `alpha="weighted"` keeps the colour of transparent texels out. A number does so too, and keeps the share of
        texels whose alpha passes that cutoff.
        """
        with self.turn:
            mips.generate_mips(self.recorder, image, alpha)

    def uniforms(self, /, **blocks: Any) -> None:
        """Values for uniform blocks that bindings leave out, for the rest of the list.

        Each is a dict of members, an array for a block of one member, or `bytes`, which are fastest. It is packed by
        the shader's layout, so that numpy's `M @ v` equals GLSL's `M * v`.
        """
        take(self.turn)
        try:
            self.recorder.ready()
            self.recorder.set_uniforms(blocks)
        finally:
            self.turn.users = 0

    def dispatch(
        self,
        bindings: Bindings | Pipeline,
        groups: SupportsIndex | Sequence[SupportsIndex] | Buffer | None = None,
        *,
        threads: SupportsIndex | Sequence[SupportsIndex] | None = None,
        push: Any = None,
    ) -> None:
        """Runs a compute shader. `groups` is an int, a tuple, or a buffer of three uint32.

        `threads` instead rounds up by the shader's local size. `push` takes what `uniforms` does.
        """
        take(self.turn)
        try:
            self.recorder.dispatch(bindings, groups, threads, push)
        finally:
            self.turn.users = 0

    def render(
        self,
        color: View | Sequence[View] = (),
        depth: View | None = None,
        *,
        clear: Any = None,
        clear_depth: SupportsFloat | None = None,
        clear_stencil: SupportsIndex | None = None,
        resolve: View | Sequence[View | None] | None = None,
        viewport: Sequence[float] | None = None,
        name: Text | None = None,
    ) -> Pass:
        """A `with` block that yields a pass. Attachments keep their contents unless they are cleared.

        `clear` is one colour, or a colour or None for each attachment. `viewport` is (x, y, width, height).
        """
        self.recorder.ready()
        self.recorder.need("graphics", "render")
        attachments = Attachments(self.recorder.home, color, depth, clear, clear_depth, clear_stencil, resolve)
        return Pass(self.recorder, attachments, viewport, check_name(name))

    def timer(self, name: Text = "timer") -> Timer:
        """A `with` block whose `seconds` is the GPU time of the commands in it."""
        return Timer(self.recorder, check_name(name) or "timer")

    def transition(self, resource: Buffer | View, state: State, *, queue: Text | None = None) -> None:
        """Makes a resource ready for untracked use in that state. With `queue`, hands it to that queue now."""
        with self.turn:
            escape.transition(self.recorder, resource, state, queue)

    def barrier(
        self,
        src: Any,
        dst: Any,
        *,
        resource: Buffer | View | None = None,
        layout: Text | None = None,
        by_region: Flag = False,
    ) -> None:
        """A barrier from `src` to `dst`, each (stages, accesses) by Vulkan's names: global, or for one resource."""
        with self.turn:
            escape.barrier(self.recorder, src, dst, resource, layout, by_region)

    def raw(
        self, callback: Callable[[int], object], uses: Mapping[Any, State] | Sequence[tuple[Any, State]] = ()
    ) -> None:
        """Calls `callback(VkCommandBuffer)` at each submit, with each resource of `uses` in its state."""
        with self.turn:
            escape.raw(self.recorder, callback, uses)


@cython.ccall
def submit(submitter: Submitter, lists: Any) -> Ticket:
    streams: list[Any] = []
    commands: Commands
    shared: cython.Py_ssize_t = 0
    try:
        for given in lists:
            commands = _submittable(submitter, given)
            commands.turn.share()
            shared += 1
            streams += commands.recorder.streams
        ticket: Ticket = submitter.submit(streams) if streams else submitter.everything()
    finally:
        for index in range(shared):
            cast(Commands, lists[index]).turn.users -= 1
    for commands in lists:
        commands.recorder.receipt[0] = ticket
    return ticket


@cython.cfunc
def _submittable(submitter: Submitter, given: Any) -> Commands:
    if type(given) is not Commands:
        raise TypeError(f"submit takes lists from gpu.commands(), not {shown(given)}.")
    commands: Commands = given
    if commands.recorder.submitter is not submitter:
        raise UsageError(f"{commands!r} belongs to another device.")
    commands.recorder.ready()
    if commands.thread is not None:
        raise UsageError("A list in a `with` block is submitted when the block ends, so don't submit it inside.")
    if commands.recorder.timers:
        raise UsageError("A timer is still open in this list. Leave its `with` block first.")
    return commands
