"""The step that a render pass makes: its attachments, and the uses of all its draws.

No barrier can go inside a pass, so a use that conflicts with an earlier one raises at its draw.

Depth starts out read-only, which lets shaders sample it. The first draw that writes it changes that use.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.arguments import as_tuple, check_float, is_number
from cython.cimports.pumice.commands.transfer.clears import aspects_given, color_value, depth_value
from cython.cimports.pumice.resources.image import plain_kind
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN, Rectangle, Run, Use
from cython.cimports.pumice.sync.resource_state import ResourceState, count_runs, nth_run
from cython.cimports.pumice.sync.table_checks import check_use
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.structs import AttachmentFormats

from pumice.commands.queries import PassQueries
from pumice.errors import UnsupportedError, UsageError
from pumice.resources.image import View
from pumice.submission.submitter import Submitter
from pumice.sync import access
from pumice.sync.overlaps import Overlaps
from pumice.vulkan import format_support
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Context
from pumice.vulkan.pipelines import MAX_ATTACHMENTS

RENDER = cython.declare(uint32_t, format_support.RENDER)
MOST_COLORS = cython.declare(uint32_t, MAX_ATTACHMENTS)
ATTACHMENT = cython.declare(int32_t, access.ATTACHMENT)
READ_ONLY = cython.declare(int32_t, access.READ_ONLY)
COLOR_READ = cython.declare(uint64_t, access.COLOR_READ)
COLOR_WRITE = cython.declare(uint64_t, access.COLOR_WRITE)
DEPTH_READ = cython.declare(uint64_t, access.DEPTH_READ)
DEPTH_WRITE = cython.declare(uint64_t, access.DEPTH_WRITE)
DEPTH_CLEAR = cython.declare(uint64_t, access.DEPTH_CLEAR)


@cython.freelist(4)
@cython.cclass
class Attachments:
    colors: tuple[View, ...]
    resolves: tuple[View | None, ...]
    depth: View | None
    depth_resolve: View | None
    late_resolves: list[tuple[View, View]] | None  # that follow the pass, as commands of their own
    first: View  # of them all
    infos: pointer[vk.RenderingAttachmentInfo]  # the colours, then depth and stencil
    formats: AttachmentFormats
    viewport: vk.Viewport
    scissor: vk.Rect2D
    cleared: int  # the aspects of `depth` that it clears

    # Once it has begun
    stream: CommandStream
    overlaps: Overlaps  # of the stream's uses from `first_use` on
    first_use: int
    depth_uses: int
    depth_uses_end: int
    begin_op: int
    writes_depth: bool
    queries: PassQueries | None  # from the first timer or query on

    def __init__(self, submitter: Submitter, name: str | None) -> None:
        self.submitter, self.name = submitter, name
        self.command = "render" if name is None else f'render "{name}"'

    def attach(self, color: Any, depth: Any, clear: Any, clear_depth: Any, clear_stencil: Any, resolve: Any) -> None:
        """Checks the arguments of `render`."""
        limits = address(self.submitter.context.core_limits)
        self.colors, self.resolves = as_tuple(color), as_tuple(resolve)
        count: cython.Py_ssize_t = len(self.colors)
        if count > (most := min(MOST_COLORS, limits.maxColorAttachments)):
            raise UsageError(f"A pass can have {most} colour attachments, not {count}.")
        if not count and depth is None:
            raise UsageError("A pass needs something to draw to. Give it color= or depth=.")
        if self.resolves and len(self.resolves) != count:
            raise UsageError(f"resolve takes an image or None for each of the {count} colour attachments.")
        for value in self.colors:
            self._check_size(self._check_view("color", value, True))
        clears: tuple[Any, ...] = _clears(clear, self.colors)
        for index in range(count):
            self._attach_color(index, clears[index], self.resolves[index] if self.resolves else None)

        self.cleared = aspects_given(clear_depth, clear_stencil)
        self.infos[count] = self.infos[count + 1] = vk.new_RenderingAttachmentInfo()
        if depth is not None:
            view: View = self._check_view("depth", depth, False)
            self._check_size(view)
            self.depth = view
            values: vk.ClearValue = depth_value(view, clear_depth, clear_stencil)
            if view.part.aspects & vk.IMAGE_ASPECT_DEPTH_BIT:
                self.infos[count] = _info(view, address(values), self.cleared & vk.IMAGE_ASPECT_DEPTH_BIT)
                self.formats.depth = view.format_info.value
            if view.part.aspects & vk.IMAGE_ASPECT_STENCIL_BIT:
                self.infos[count + 1] = _info(view, address(values), self.cleared & vk.IMAGE_ASPECT_STENCIL_BIT)
                self.formats.stencil = view.format_info.value
        elif self.cleared:
            raise UsageError("clear_depth and clear_stencil need a depth= attachment.")

        width, height, layers = self.first.extent[0], self.first.extent[1], self.first.part.layers
        if (
            width > limits.maxFramebufferWidth
            or height > limits.maxFramebufferHeight
            or layers > limits.maxFramebufferLayers
        ):
            largest = limits.maxFramebufferWidth, limits.maxFramebufferHeight, limits.maxFramebufferLayers
            raise UnsupportedError(
                f"{self.first!r} is too large to draw to. This device allows {largest}, counting layers."
            )
        self.formats.count, self.formats.samples = count, self.first.backing.shape.samples
        self.viewport = vk.Viewport(0, 0, width, height, 0, 1)
        self.scissor.extent = vk.Extent2D(width, height)

    def _attach_color(self, index: uint32_t, clear: Any, resolve: Any) -> None:
        view = cast(View, self.colors[index])
        color: vk.ClearValue = vk.new_ClearValue() if clear is None else color_value(view, clear)
        info: pointer[vk.RenderingAttachmentInfo] = self.infos + index
        info[0], self.formats.colors[index] = _info(view, address(color), clear is not None), view.format_info.value
        if resolve is not None:
            target: View = self._check_resolve("resolve", view, resolve)
            if self._resolves_late(view, target):
                return
            info.resolveMode = (
                vk.RESOLVE_MODE_SAMPLE_ZERO_BIT if view.format_info.is_integer else vk.RESOLVE_MODE_AVERAGE_BIT
            )
            info.resolveImageView, info.resolveImageLayout = _handle(target), ATTACHMENT

    def resolve_depth(self, resolve: Any) -> None:
        """Taking the first sample is the one mode that every device has."""
        if self.depth is None:
            raise UsageError("resolve_depth needs a depth= attachment.")
        target: View = self._check_resolve("resolve_depth", self.depth, resolve)
        if self.depth.part.aspects != target.part.aspects or target.part.aspects != target.backing.shape.aspects:
            raise UsageError(
                f"A pass resolves depth and stencil together, not from {self.depth!r} to {target!r}. "
                "For one aspect, use cmd.resolve."
            )
        if self._resolves_late(self.depth, target):
            return
        for index in range(self.formats.count, self.formats.count + 2):
            if self.infos[index].imageView:
                self.infos[index].resolveMode = vk.RESOLVE_MODE_SAMPLE_ZERO_BIT
                self.infos[index].resolveImageView, self.infos[index].resolveImageLayout = _handle(target), ATTACHMENT
        self.depth_resolve = target

    def use_multiview(self) -> None:
        if self.submitter.context.faults.draws_one_view:
            driver = self.submitter.context.adapter.driver
            raise UnsupportedError(f"With multiview, {driver} may draw the first view alone. Use a newer Mesa.")
        if self.first.part.layers > (most := min(32, self.submitter.context.limits["maxMultiviewViewCount"])):
            raise UnsupportedError(
                f"{self.first!r} has too many layers for multiview. This device's maxMultiviewViewCount is {most}."
            )
        self.formats.view_mask = (cast(uint64_t, 1) << self.first.part.layers) - 1

    def _check_resolve(self, parameter: str, view: View, resolve: Any) -> View:
        target: View = self._check_view(parameter, resolve, view.format_info.is_color)
        if view.backing.shape.samples == 1 or target.backing.shape.samples > 1:
            raise UsageError(f"A resolve goes from many samples to one, not from {view!r} to {target!r}.")
        if view.format_info is not target.format_info or not view.has_size_of(target):
            raise UsageError(f"A resolve keeps the format, size and layers, but it goes from {view!r} to {target!r}.")
        return target

    def _resolves_late(self, view: View, target: View) -> cython.bint:
        """Some drivers misplace a pass's resolves, and NVIDIA's leaves a volume's slice as it was."""
        if not (view.part.layer or target.part.layer or target.part.mip or target.flat):
            return False
        faults = self.submitter.context.faults
        misplaced = faults.misplaces_color_resolves if view.format_info.is_color else faults.misplaces_depth_resolves
        if not (target.flat or misplaced):
            return False
        self.late_resolves = [*(self.late_resolves or ()), (view, target)]
        return True

    def _check_view(self, parameter: str, value: Any, is_color: cython.bint) -> View:
        view: View = cast(View, check_resource(self.submitter, parameter, value, View, "an image or a view"))
        if view.format_info.is_color != is_color:
            other = {"color": "depth", "depth": "color", "resolve": "resolve_depth", "resolve_depth": "resolve"}
            raise UsageError(f"{view.label()} is {view.format_info}, so it goes in {other[parameter]}=.")
        if view.view_type == vk.IMAGE_VIEW_TYPE_3D:
            raise UsageError(f"{view.label()} is 3D, and a pass draws to one slice. Pick it with view(z=).")
        if view.backing.shape.dimensions == 3 and not view.backing.ledger.slices:
            view.check_usage(RENDER)
            raise UnsupportedError(
                f"This device can't draw to {view!r}. A slice must be of colour, and needs imageView2DOn3DImage."
            )
        view.check_usage(RENDER)
        return view

    def _check_size(self, view: View) -> None:
        if self.first is None:
            self.first = view
        if not view.has_size_of(self.first) or view.backing.shape.samples != self.first.backing.shape.samples:
            raise UsageError(
                f"A pass's attachments have equal sizes, layers and samples, but it has {self.first!r} and {view!r}."
            )

    def begin(self, stream: CommandStream) -> None:
        self.stream, self.overlaps, self.first_use = stream, Overlaps(), stream.uses.count
        for index in range(self.formats.count):
            if self.infos[index].loadOp == vk.ATTACHMENT_LOAD_OP_CLEAR:
                self._use_view(cast(View, self.colors[index]), COLOR_WRITE, ATTACHMENT, OVERWRITE)
            else:
                self._use_view(cast(View, self.colors[index]), COLOR_READ | COLOR_WRITE, ATTACHMENT, PLAIN)
            if self.infos[index].resolveImageView:
                self._use_view(cast(View, self.resolves[index]), COLOR_WRITE, ATTACHMENT, OVERWRITE)

        resolving: uint64_t = 0
        if self.depth_resolve is not None:  # Vulkan counts any resolve as an access to colour attachments
            self._use_view(self.depth_resolve, COLOR_WRITE, ATTACHMENT, OVERWRITE)
            resolving = COLOR_READ
        self.depth_uses, self.writes_depth = stream.uses.count, self.cleared != 0
        if self.depth is None:
            pass
        elif self.cleared == self.depth.backing.shape.aspects:
            self._use_view(self.depth, DEPTH_CLEAR | resolving, ATTACHMENT, OVERWRITE)
        elif self.cleared:
            self._use_view(self.depth, DEPTH_READ | DEPTH_WRITE | resolving, ATTACHMENT, PLAIN)
        else:
            self._use_view(self.depth, DEPTH_READ | resolving, READ_ONLY, PLAIN)
        self.depth_uses_end = stream.uses.count

        if self.name is not None:
            stream.begin_label(self.name)
        self.begin_op = stream.ops.count
        size: cython.size_t = sizeof(ops.BeginPass) + (self.formats.count + 2) * sizeof(vk.RenderingAttachmentInfo)
        op = cast(pointer[ops.BeginPass], stream.op(ops.BEGIN_PASS, 0, size))
        op.width, op.height, op.layers = self.first.extent[0], self.first.extent[1], self.first.part.layers
        op.colors, op.view_mask = self.formats.count, self.formats.view_mask
        self.set_viewport(self.viewport)
        self.set_scissor(self.scissor)
        if self.queries is not None:
            self.queries.resume(stream)

    def end(self) -> None:
        """Fills in the attachments, now that it is known whether depth is written, and ends the step."""
        count: uint32_t = self.formats.count
        for index in range(count, count + 2):
            self.infos[index].imageLayout = ATTACHMENT if self.writes_depth else READ_ONLY
            self.infos[index].storeOp = (
                vk.ATTACHMENT_STORE_OP_STORE if self.writes_depth else vk.ATTACHMENT_STORE_OP_NONE
            )
        op = cast(pointer[ops.BeginPass], self.stream.ops.at + self.begin_op)
        memcpy(op + 1, self.infos, (count + 2) * sizeof(vk.RenderingAttachmentInfo))
        op.op.detail = self.queries is not None
        self.stream.image_transfers += len(self.resolves) + (self.depth_resolve is not None)
        command: str = self.command if self.queries is None else self.command + self.queries.suspend()
        views_linger: cython.bint = self.formats.view_mask and self.stream.context.faults.keeps_views
        self.stream.op(ops.END_PASS, views_linger, sizeof(ops.Op))
        if self.name is not None:
            self.stream.end_label()
        self.stream.end_step(command)

    def keep_contents(self) -> None:
        """Makes it load what it cleared, so that it can begin again where it ended."""
        self.cleared = 0
        for index in range(self.formats.count + 2):
            self.infos[index].loadOp = vk.ATTACHMENT_LOAD_OP_LOAD

    def set_viewport(self, viewport: vk.Viewport) -> None:
        self.viewport = viewport
        cast(pointer[ops.SetViewport], self.stream.op(ops.VIEWPORT, 0, sizeof(ops.SetViewport))).viewport = viewport

    def set_scissor(self, scissor: vk.Rect2D) -> None:
        self.scissor = scissor
        cast(pointer[ops.SetScissor], self.stream.op(ops.SCISSOR, 0, sizeof(ops.SetScissor))).rectangle = scissor

    def use(self, use: pointer[Use], role: str) -> cython.int:
        """Adds a use to the pass, unless it conflicts with one that is there. `role` names it in the message."""
        if (clash := self.overlaps.find(use, True)) >= 0:
            raise _conflict(use, role, self.stream.uses.at + clash)
        if use.ledger.closed or self.overlaps.add(use, self.stream.uses.count):
            self.stream.add(use.ledger, use.begin, use.end, use.access, use.layout, use.kind)
        return 0

    def _use_view(self, view: View, pairs: uint64_t, layout: int32_t, kind: uint8_t) -> None:
        part: Rectangle = view.part
        part.aspects, part.mips = view.backing.shape.aspects, 1  # a view of depth always takes in the stencil beside it
        use = cython.declare(Use)
        use.ledger, use.access, use.layout, use.kind = address(view.backing.ledger), pairs, layout, kind
        if not view.whole:  # a volume is tracked by the mip, and its other slices keep their contents
            use.kind = PLAIN
        for index in range(count_runs(use.ledger, address(part))):
            run: Run = nth_run(use.ledger, address(part), index)
            use.begin, use.end = run.begin, run.end
            self.use(address(use), "an attachment")

    def write_depth(self, pipeline: str) -> None:
        """Makes the depth attachment writable, unless a draw has sampled it."""
        stream: CommandStream = self.stream
        for index in range(self.depth_uses, self.depth_uses_end):
            depth: pointer[Use] = stream.uses.at + index
            written: Use = depth[0]
            written.access, written.layout = DEPTH_WRITE, ATTACHMENT
            check_use(stream, address(written), stream.uses.count)
            for later in range(self.depth_uses_end, stream.uses.count):
                use: pointer[Use] = stream.uses.at + later
                if use.ledger == depth.ledger and max(use.begin, depth.begin) < min(use.end, depth.end):
                    raise UsageError(
                        f"{cast(ResourceState, use.ledger.track).describe(use.begin, use.end)} is sampled while this "
                        f"pass writes it, through {pipeline}. Give that pipeline depth_write=False, or sample a copy."
                    )
        for index in range(self.depth_uses, self.depth_uses_end):
            depth = stream.uses.at + index
            depth.access, depth.layout = depth.access | DEPTH_WRITE, ATTACHMENT
            self.overlaps.add(depth, index)
            if index < stream.indexed:
                stream.overlaps.add(depth, index)
        self.writes_depth = True

    def reindex(self) -> None:
        """Forgets the uses that have been cut from the stream."""
        self.overlaps.clear()
        for index in range(self.first_use, self.stream.uses.count):
            self.overlaps.add(self.stream.uses.at + index, index)


def check_viewport(context: Context, numbers: tuple[Any, ...]) -> vk.Viewport:
    """From (x, y, width, height), with the least and the greatest depth after them if they are given."""
    limits = address(context.core_limits)
    x, y = check_float("viewport", numbers[0]), check_float("viewport", numbers[1])
    width, height = check_float("viewport", numbers[2]), check_float("viewport", numbers[3])
    if not (1e-30 < width <= limits.maxViewportDimensions[0] and abs(height) <= limits.maxViewportDimensions[1]):
        largest = limits.maxViewportDimensions[0], limits.maxViewportDimensions[1]
        raise UsageError(f"A viewport of {width:g}×{height:g} must be wider than 0, and {largest} at most.")
    low, high = limits.viewportBoundsRange[0], limits.viewportBoundsRange[1]
    if min(x, y, y + height) < low or max(x + width, y, y + height) > high:
        raise UsageError(f"The edges of a viewport must lie from {low:g} to {high:g}.")
    near = check_float("A viewport's depth", numbers[4], 0, 1) if len(numbers) > 4 else 0
    far = check_float("A viewport's depth", numbers[5], 0, 1) if len(numbers) > 5 else 1
    return vk.Viewport(x, y, width, height, near, far)


@cython.cfunc
def _handle(view: View) -> uint64_t:
    return view.image_view(RENDER, plain_kind(view.dimensions(), view.part.layers > 1), 1).value


@cython.cfunc
def _info(view: View, value: pointer[vk.ClearValue], clear: cython.bint) -> vk.RenderingAttachmentInfo:
    info = vk.new_RenderingAttachmentInfo()
    info.imageView, info.imageLayout, info.clearValue = _handle(view), ATTACHMENT, value[0]
    info.loadOp = vk.ATTACHMENT_LOAD_OP_CLEAR if clear else vk.ATTACHMENT_LOAD_OP_LOAD
    info.storeOp = vk.ATTACHMENT_STORE_OP_STORE
    return info


@cython.cfunc
def _clears(clear: Any, colors: tuple[View, ...]) -> tuple[Any, ...]:
    """A colour or None for each attachment, from that or from one colour for all."""
    if clear is not None and not colors:
        raise UsageError("clear needs a color= attachment. For depth, use clear_depth.")
    if not isinstance(clear, (tuple, list)):
        return (clear,) * len(colors)
    items: tuple[Any, ...] = tuple(clear)
    for item in items:
        if not is_number(item):
            if len(items) != len(colors):
                raise UsageError(
                    f"clear takes one colour, or a colour or None for each of the {len(colors)} attachments."
                )
            return items
    # A tuple is how a colour is written, unless it is short and some attachment holds a single number.
    if len(items) == len(colors) > 1 and (
        isinstance(clear, list)
        or (len(items) < 4 and 1 in [len(cast(View, view).format_info.components) for view in colors])
    ):
        raise UsageError(
            f"clear={clear} could be one colour, or a number for each of the {len(colors)} attachments. For the first, "
            f"write clear=[{items}] * {len(colors)}, and for the second, clear={[(item,) * 4 for item in items]}."
        )
    return (items,) * len(colors)


@cython.cfunc
def _conflict(use: pointer[Use], role: str, other: pointer[Use]) -> UsageError:
    place = cast(ResourceState, use.ledger.track).describe(max(use.begin, other.begin), min(use.end, other.end))
    doing = {"drawn to": "draws to", "attached": "attaches", "written": "writes", "sampled": "samples", "read": "reads"}
    earlier = doing[access.verb(other.access)]
    fix = "Bind a view of another mip or layer, or draw to another image" if earlier == "draws to" else "Use two passes"
    return UsageError(f"{place} is {access.verb(use.access)} as {role} while this pass {earlier} it. {fix}.")
