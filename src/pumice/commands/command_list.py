"""The command list that users record."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex

import cython
from cython import cast
from cython.cimports.pumice.arguments import check_bool, check_name, check_sequence
from cython.cimports.pumice.commands import compute
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.commands.render.attachments import Attachments, check_viewport
from cython.cimports.pumice.commands.transfer import blits, clears, copies, mips, reads, writes
from cython.cimports.pumice.commands.transfer.builtins import Builtins
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.submission.retirement import Ticket
from cython.cimports.pumice.submission.submitter import Submitter

from pumice.arguments import Flag, Text
from pumice.arrays import Array
from pumice.commands.queries import Timer
from pumice.commands.raw import escape
from pumice.commands.raw.states import State
from pumice.commands.render.render_pass import Pass
from pumice.errors import UsageError, shown
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.texels import Texels
from pumice.vulkan.command_stream import CommandStream

if TYPE_CHECKING:
    from concurrent.futures import Future

    from pumice.resources.acceleration import AccelerationStructure
    from pumice.submission.futures import ReadFuture


@cython.final
@cython.freelist(4)
@cython.cclass
class Commands:
    """Commands that give the result they would if each ran alone, in order. Made by `Device.commands`.

    As a `with` block, it is submitted on leaving, and dropped on an exception. Otherwise `Device.submit` runs it, any
    number of times. A command that raises leaves the list as it was.
    """

    recorder: Recorder
    is_open: cython.bint  # as a `with` block
    futures: list[ReadFuture] | None  # of its reads, until it is submitted
    name = cython.declare(str, visibility="readonly")
    __weakref__ = cython.declare(object)

    def __init__(self, builtins: Builtins, queue: Any, name: Any) -> None:
        self.recorder, self.name = Recorder(builtins, queue), check_name(name)
        if self.name is not None:
            self.recorder.stream.set_name(self.name)

    @property
    def ticket(self) -> Ticket | None:
        """The ticket of its last submit."""
        return self.recorder.receipt[0]

    def __enter__(self) -> Commands:
        self.recorder.check_ready()
        if self.is_open:
            raise UsageError("This list's `with` block is already open.")
        self.recorder.submitter.open_lists.add(self.recorder.streams)
        self.is_open = True
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._leave()
        try:
            if kind is None and self.recorder.streams:
                ticket: Ticket = submit(self.recorder.submitter, (self,))
                for future in self.futures or ():
                    host_access.read_submitted(self.recorder.submitter, future, ticket)
                self.futures = None
        finally:
            self._cancel_reads()
            self.recorder.close("This list's `with` block has ended. To submit a list again, use gpu.submit instead.")

    def close(self) -> None:
        """Drops the commands and lets go of their resources. What has been submitted still runs."""
        self._leave()
        self._cancel_reads()
        self.recorder.close("This list is closed.")

    @cython.cfunc
    def _cancel_reads(self) -> None:
        while self.futures:
            self.futures.pop().cancel()

    @cython.cfunc
    def _leave(self) -> None:
        if self.is_open:
            self.is_open = False
            self.recorder.submitter.open_lists.remove(self.recorder.streams)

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
        self.recorder.begin()
        try:
            copies.copy(self.recorder, src, dst, row_pitch, rows)
            self.recorder.unfinished = False
        finally:
            self.recorder.end()

    def blit(
        self,
        src: Texels | Sequence[Texels],
        dst: Texels | Sequence[Texels],
        *,
        filter: Text = "linear",
        flip: Text = "",
    ) -> None:
        """Scales and converts. `filter` is "linear" or "nearest", and `flip` is "x", "y" or "xy"."""
        self.recorder.begin()
        try:
            blits.blit(self.recorder, src, dst, filter, flip)
            self.recorder.unfinished = False
        finally:
            self.recorder.end()

    def resolve(self, src: Texels | Sequence[Texels], dst: Texels | Sequence[Texels]) -> None:
        """Averages the samples of a multisampled image into a plain one. Depth and stencil take the first."""
        with self.recorder:
            blits.resolve(self.recorder, src, dst)

    def clear(
        self,
        image: Texels | Sequence[Texels],
        color: Any = None,
        *,
        depth: SupportsFloat | None = None,
        stencil: SupportsIndex | None = None,
    ) -> None:
        """Sets every mip of an image, a view, a region or a list of them. With no value, colour gets 0 and depth 1."""
        with self.recorder:
            clears.clear(self.recorder, image, color, depth, stencil)

    def fill(self, buffer: Any, value: Any) -> None:
        """Sets every element to a number. With no dtype, each 32-bit word gets an int or a float's bits."""
        with self.recorder:
            writes.fill(self.recorder, buffer, value)

    def write(
        self,
        dst: Buffer | Texels,
        data: Any,
        *,
        row_pitch: SupportsIndex | None = None,
        rows: SupportsIndex | None = None,
    ) -> None:
        """Takes the data as it is now, and lands it at this point of the list."""
        with self.recorder:
            writes.write(self.recorder, dst, data, row_pitch, rows)

    def read(self, source: Buffer | Texels, *, out: Any = None, channels: Text | None = None) -> Future[Array]:
        """A future of what `source.read` would give at this point of a `with` list. A dropped list cancels it."""
        with self.recorder:
            if not self.is_open:
                raise UsageError("A future has one result, so read in a `with` block, which is submitted once.")
            future = reads.read(self.recorder, source, out, channels)
        if self.futures is None:
            self.futures = []
        self.futures.append(future)
        return future

    def generate_mips(self, image: View, *, alpha: Text | SupportsFloat | None = None) -> None:
        """Fills every mip after the first, in linear light.

        `alpha="weighted"` keeps the colour of transparent texels out. A number does so too, and keeps the share of
        texels whose alpha passes that cutoff.
        """
        with self.recorder:
            mips.generate_mips(self.recorder, image, alpha)

    def uniforms(self, /, **blocks: Any) -> None:
        """Values for uniform blocks that bindings leave out, for the rest of the list.

        Each is a dict of members, a tuple of them in order, an array for a block of one member, or `bytes`. It is
        packed by the shader's layout, so that numpy's `M @ v` equals GLSL's `M * v`.
        """
        with self.recorder:
            self.recorder.set_uniforms(blocks)

    def dispatch(
        self,
        bindings: Bindings | Pipeline,
        groups: SupportsIndex | Sequence[SupportsIndex] | Buffer | None = None,
        *,
        threads: SupportsIndex | Sequence[SupportsIndex] | None = None,
        push: Any = None,
        uses: Any = None,
    ) -> None:
        """Runs a compute shader. `groups` is an int, a tuple, or a buffer of three uint32.

        `threads` instead rounds up by the shader's local size. `push` takes what `uniforms` does, with a buffer for a
        pointer. `uses` lists the buffers and tables that stored pointers may reach, by default all with an address.
        """
        self.recorder.begin()
        try:
            compute.dispatch(self.recorder, bindings, groups, threads, push, uses)
            self.recorder.unfinished = False
        finally:
            self.recorder.end()

    def build(self, structure: AccelerationStructure, *, transforms: Any = None, refit: Flag = False) -> None:
        """Builds a BLAS or a TLAS again, from what its buffers hold at this point, or with new `transforms`.

        `refit` only moves the bounds, which is quicker, but slows rays as the shape departs from that of the last full
        build. Indices must not have changed since then. A TLAS is brought up to date with its BLASes before it is used.
        """
        with self.recorder:
            import_rays().build(self.recorder, structure, transforms, refit)

    def trace_rays(
        self,
        bindings: Bindings | Pipeline,
        size: SupportsIndex | Sequence[SupportsIndex],
        *,
        push: Any = None,
        uses: Any = None,
    ) -> None:
        """Runs a ray-tracing pipeline's raygen shader once for each point of `size`, which has one to three axes."""
        with self.recorder:
            import_rays().trace_rays(self.recorder, bindings, size, push, uses)

    def render(
        self,
        color: View | Sequence[View] = (),
        depth: View | None = None,
        *,
        clear: Any = None,
        clear_depth: SupportsFloat | None = None,
        clear_stencil: SupportsIndex | None = None,
        resolve: View | Sequence[View | None] | None = None,
        resolve_depth: View | None = None,
        multiview: Flag = False,
        viewport: Sequence[float] | None = None,
        name: Text | None = None,
    ) -> Pass:
        """A `with` block that yields a pass. Attachments keep their contents unless they are cleared.

        `clear` is one colour, or a colour or None for each attachment. `viewport` is (x, y, width, height). With
        `multiview`, each draw goes to every layer, and `gl_ViewIndex` tells shaders which.
        """
        self.recorder.check_ready()
        self.recorder.check_queue("graphics", "render")
        attachments = Attachments(self.recorder.submitter, check_name(name))
        attachments.attach(color, depth, clear, clear_depth, clear_stencil, resolve)
        if resolve_depth is not None:
            attachments.resolve_depth(resolve_depth)
        if multiview is not False and check_bool("multiview", multiview):
            attachments.use_multiview()
        if viewport is not None:
            attachments.viewport = check_viewport(self.recorder.context, check_sequence("viewport", viewport, 4, 6))
        return Pass(self.recorder, attachments)

    def timer(self, name: Text = "timer") -> Timer:
        """A `with` block whose `seconds` is the GPU time of the commands in it."""
        self.recorder.check_ready()
        return Timer(self.recorder, None, check_name(name) or "timer")

    def transition(self, resource: Buffer | View, state: State, *, queue: Text | None = None) -> None:
        """Makes a resource ready for untracked use in that state. With `queue`, hands it to that queue now."""
        with self.recorder:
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
        with self.recorder:
            escape.barrier(self.recorder, src, dst, resource, layout, by_region)

    def raw(
        self, callback: Callable[[int], object], uses: Mapping[Any, State] | Sequence[tuple[Any, State]] = ()
    ) -> None:
        """Calls `callback(VkCommandBuffer)` at each submit, with each resource of `uses` in its state."""
        with self.recorder:
            escape.raw(self.recorder, callback, uses)


@cache
def import_rays() -> Any:
    """Most programs never need it."""
    return import_module("pumice.commands.rays")


@cython.ccall
def submit(submitter: Submitter, lists: tuple[Any, ...]) -> Ticket:
    streams: list[CommandStream] = []
    taken: cython.Py_ssize_t = 0
    try:
        for given in lists:
            recorder: Recorder = _submittable(submitter, given)
            recorder.users += 1  # any number of submits may run together
            taken += 1
            streams += recorder.streams
        ticket: Ticket = submitter.submit(streams) if streams else submitter.everything()
    finally:
        for index in range(taken):
            cast(Commands, lists[index]).recorder.users -= 1
    for given in lists:
        cast(Commands, given).recorder.receipt[0] = ticket
    return ticket


@cython.cfunc
def _submittable(submitter: Submitter, given: Any) -> Recorder:
    if type(given) is not Commands:
        raise TypeError(f"submit takes lists from gpu.commands(), not {shown(given)}.")
    recorder: Recorder = cast(Commands, given).recorder
    if recorder.submitter is not submitter:
        raise UsageError(f"{given!r} belongs to another device.")
    recorder.check_ready()
    if cast(Commands, given).is_open:
        raise UsageError("A list in a `with` block is submitted when the block ends, so don't submit it inside.")
    if recorder.users < 0:
        recorder.check_idle()
    recorder.check_complete()
    return recorder
