"""The step that a render pass makes: its attachments, and the uses of all its draws.

No barrier can go inside a pass, so a use that conflicts with an earlier one raises at its draw.

Depth starts out read-only, which lets shaders sample it. The first draw that writes it changes that use.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.vulkan import ops, vk

from pumice.errors import UsageError
from pumice.resources.buffer import Buffer
from pumice.sync import access
from pumice.sync.resource_state import DEPTH, STENCIL
from pumice.sync.steps import Overlaps
from pumice.vulkan.command_stream import CommandStream

_ORIGIN = {"x": 0, "y": 0, "minDepth": 0, "maxDepth": 1}


class Rendering:
    begin_op: int
    depth_uses: int  # where the depth attachment's uses begin and end
    depth_uses_end: int
    writes_depth: bool

    def __init__(self, stream: CommandStream, attachments: Any, name: Any) -> None:
        self.stream, self.attachments, self.name = stream, attachments, name
        self.overlaps = Overlaps(stream, stream.uses.count)

    def begin(self, viewport: Any) -> None:
        attachments, stream = self.attachments, self.stream
        for color in attachments.colors:
            if color.clear is None:
                self._note_view(color, access.COLOR_READ | access.COLOR_WRITE, access.ATTACHMENT, False)
            else:
                self._note_view(color, access.COLOR_WRITE, access.ATTACHMENT, True)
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
        self.set_viewport(viewport or _ORIGIN | {"width": attachments.width, "height": attachments.height})
        self.set_scissor(0, 0, attachments.width, attachments.height)

    def end(self) -> None:
        self._describe(cast(pointer[ops.BeginPass], self.stream.ops.at + self.begin_op))
        self.stream.op(ops.END_PASS, 0, sizeof(ops.Op))
        if self.name:
            self.stream.end_label()
        self.stream.end_step(f'render "{self.name}"' if self.name else "render")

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

    def set_viewport(self, viewport: Any) -> None:
        checked: vk.Viewport = viewport
        cast(pointer[ops.SetViewport], self.stream.op(ops.VIEWPORT, 0, sizeof(ops.SetViewport))).viewport = checked

    def set_scissor(self, x: int32_t, y: int32_t, width: uint32_t, height: uint32_t) -> None:
        op = cast(pointer[ops.SetScissor], self.stream.op(ops.SCISSOR, 0, sizeof(ops.SetScissor)))
        op.rectangle.offset.x, op.rectangle.offset.y = x, y
        op.rectangle.extent.width, op.rectangle.extent.height = width, height

    def note(self, use: pointer[Use], role: Any) -> None:
        """Adds a use to the pass, unless it conflicts with one that is there. `role` names it in the message."""
        clash: cython.Py_ssize_t = self.overlaps.find(use, True)
        if clash >= 0:
            raise _conflict(use, role, self.stream.uses.at + clash)
        self.stream.add(use.ledger, use.begin, use.end, use.access, use.layout, use.kind)
        self.overlaps.catch_up()

    def _note_view(self, attachment: Any, pairs: uint64_t, layout: int32_t, overwrite: cython.bint) -> None:
        """A depth attachment's view always takes in the stencil beside it, and the reverse."""
        view = attachment.view
        track: ResourceState = view.backing
        use = cython.declare(Use)
        use.ledger, use.access, use.layout = address(track.ledger), pairs, layout
        use.kind = OVERWRITE if overwrite else PLAIN
        for use.begin, use.end in view.ranges(view.backing.shape.aspects):
            self.note(address(use), "an attachment")
        self.stream.keep.append(attachment.handle)

    def note_buffer(self, buffer: Buffer, size: uint64_t, pairs: uint64_t, role: Any) -> None:
        use = cython.declare(Use)
        use.ledger, use.begin, use.end = address(buffer.backing.ledger), buffer.begin, buffer.begin + size
        use.access, use.layout, use.kind = pairs, 0, PLAIN
        self.note(address(use), role)

    def write_depth(self, pipeline: Any) -> None:
        """Makes the depth attachment writable, unless a draw has sampled it."""
        uses: pointer[Use] = self.stream.uses.at
        for index in range(self.depth_uses, self.depth_uses_end):
            depth: pointer[Use] = uses + index
            for later in range(self.depth_uses_end, self.stream.uses.count):
                use: pointer[Use] = uses + later
                if use.ledger == depth.ledger and max(use.begin, depth.begin) < min(use.end, depth.end):
                    raise UsageError(
                        f"{cast(ResourceState, use.ledger.track).describe(use.begin, use.end)} is sampled while this "
                        f"pass writes it, through {pipeline}. Give that pipeline depth_write=False, or sample a copy."
                    )
        for index in range(self.depth_uses, self.depth_uses_end):
            uses[index].access, uses[index].layout = access.DEPTH_READ | access.DEPTH_WRITE, access.ATTACHMENT
        self.writes_depth = True
        self.overlaps.restart()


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
def _conflict(use: pointer[Use], role: Any, other: pointer[Use]) -> Any:
    track: ResourceState = cast(ResourceState, use.ledger.track)
    place = track.describe(max(use.begin, other.begin), min(use.end, other.end))
    role = role if isinstance(role, str) else f"`{role.name}`"
    doing = {"drawn to": "draws to", "attached": "attaches", "written": "writes", "sampled": "samples", "read": "reads"}
    earlier = doing[access.verb(other.access)]
    fix = "Bind a view of another mip or layer, or draw to another image" if earlier == "draws to" else "Use two passes"
    return UsageError(f"{place} is {access.verb(use.access)} as {role} while this pass {earlier} it. {fix}.")
