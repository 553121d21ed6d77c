"""Writes a run of a plan into a command buffer, without the GIL: a barrier call, a level's steps, and so on."""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.string import memcmp, memset
from cython.cimports.pumice.sync.records import Barrier, Entry, Masks, Plan, Rectangle
from cython.cimports.pumice.sync.resource_state import take_rectangle
from cython.cimports.pumice.sync.support import extend, free_all, resize
from cython.cimports.pumice.vulkan import ops, structs, vk
from cython.cimports.pumice.vulkan.context import Context
from cython.cimports.pumice.vulkan.copy_encoder import CopyEncoder
from cython.cimports.pumice.vulkan.queue import CommandBuffer, Queue

ALL_COMMANDS = cython.declare(uint64_t, vk.PIPELINE_STAGE_2_ALL_COMMANDS_BIT)
TRANSFER_DST = cython.declare(int32_t, vk.IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL)


class Encoder:
    api: pointer[vk.Api]
    commands: uintptr_t
    queue: Queue
    batch: list[CommandBuffer] | None  # its command buffers, which a replay adds to
    # What the command buffer has, so that it isn't set again
    pipeline: ops.Pipeline
    bound_sets: pointer[uint64_t]
    viewport: vk.Viewport
    scissor: vk.Rect2D
    # The level's builds, which go in one command
    builds: ops.BuildInfos
    build_ranges: ops.BuildRanges

    plan: pointer[Plan]
    sources: pointer[ops.Source]
    first: int  # its run of steps, in the order emitted
    last: int
    place: int  # the one at hand
    queries: int  # a pool that gets a timestamp before each level, or 0
    result: int
    leaves_draws: bool  # see Faults.barriers_miss_earlier_draws
    counts_slices: bool  # a barrier's layers are a volume's slices
    memory: structs.MemoryBarriers
    buffers: structs.BufferBarriers
    images: structs.ImageBarriers
    barrier_calls: int

    def __init__(self, context: Context) -> None:
        self.context = context
        self.api, self.counts_slices = address(context.api), "maintenance9" in context.features
        self.leaves_draws = context.faults.barriers_miss_earlier_draws
        self.copies = CopyEncoder()
        self.copies.api = self.api

    def __dealloc__(self) -> None:
        free_all(self.memory.at, self.buffers.at, self.images.at, self.builds.at, self.build_ranges.at)

    def write(self) -> cython.int:
        """Fills the command buffer, which has been begun, and leaves how that went in `result`."""
        self.barrier_calls = self.copies.count = self.builds.count = self.build_ranges.count = 0
        self._forget_state()
        self.result = vk.ERROR_OUT_OF_HOST_MEMORY  # stands if this raises on a worker's thread
        self._levels(self.plan)
        self.result = self._end() if self.commands else vk.SUCCESS
        return 0

    def _end(self) -> cython.int:
        empty = vk.new_DependencyInfo()
        for _ in range(2 * self.leaves_draws):  # it passes over the last
            self.api.CmdPipelineBarrier2(self.commands, address(empty))
        return self.api.EndCommandBuffer(self.commands)

    def _execute(self, op: pointer[ops.Execute]) -> cython.int:
        """A kept command buffer goes between two of the batch's own. Drivers copy a secondary one at each use."""
        self._call_builds()
        with cython.gil:
            assert self.batch is not None
            if len(self.batch) == 1 and not self.barrier_calls and self._have_no_ops(0, self.place):
                self.queue.idle.append(self.batch.pop())  # it is still empty
            else:
                self.context.check(self._end(), "record a command buffer")
            self.batch.append(cast(CommandBuffer, op.commands))
            self.commands = 0
            if not self._is_last_op():
                self.batch.append(self.queue.command_buffer())
                self.commands = cast(CommandBuffer, self.batch[-1]).handle
        self.barrier_calls += op.barrier_calls
        self._forget_state()
        return 0

    def _is_last_op(self) -> cython.bint:
        """Whether no op, barrier or timestamp follows the step at hand."""
        plan: pointer[Plan] = self.plan
        if not self._have_no_ops(self.place + 1, plan.order.count):
            return False
        level = plan.levels.at + plan.entries.at[plan.order.at[self.place]].level
        return bool(level.memory_end == plan.memory.count and level.barriers_end == plan.barriers.count)

    def _have_no_ops(self, first: cython.Py_ssize_t, last: cython.Py_ssize_t) -> cython.bint:
        """Whether the steps at those places write nothing, not even labels or timestamps."""
        for place in range(first, last):
            entry: pointer[Entry] = self.plan.entries.at + self.plan.order.at[place]
            if entry.ops_begin < entry.step.ops_end or self.sources[entry.source].label:
                return False
        return bool(not self.queries)

    def _levels(self, plan: pointer[Plan]) -> cython.int:
        """A level's barriers go with its first step. The last level has none, and goes with the last step."""
        place: cython.Py_ssize_t = self.first
        level: cython.Py_ssize_t = plan.entries.at[plan.order.at[place]].level if place else 0
        while level < plan.levels.count and (place < self.last or self.last == plan.order.count):
            if place == (plan.levels.at[level - 1].order_end if level else 0):
                if self.queries:
                    self.api.CmdWriteTimestamp2(self.commands, ALL_COMMANDS, self.queries, level)
                self._gather_barriers(plan, level)
                self._call_barriers(0)
            label: cython.p_char = NULL
            while place < min(plan.levels.at[level].order_end, self.last):
                entry: pointer[Entry] = plan.entries.at + plan.order.at[place]
                # Lists interleave, so each run of steps gets its list's label. A timer opens its own in a fence.
                if label != self.sources[entry.source].label and not entry.step.fence:
                    self._relabel(label, self.sources[entry.source].label)
                    label = self.sources[entry.source].label
                self.place = place
                self._step(self.sources + entry.source, entry.ops_begin, entry.step.ops_end)
                place += 1
            self._relabel(label, NULL)
            level += 1
        return 0

    def _relabel(self, old: cython.p_char, new: cython.p_char) -> None:
        self.copies.flush()
        self._call_builds()
        if old:
            self.api.CmdEndDebugUtilsLabelEXT(self.commands)
        if new:
            label = vk.new_DebugUtilsLabelEXT()
            label.pLabelName = new
            self.api.CmdBeginDebugUtilsLabelEXT(self.commands, address(label))

    def _gather_barriers(self, plan: pointer[Plan], level: cython.Py_ssize_t) -> cython.int:
        self.memory.count = self.buffers.count = self.images.count = 0
        for index in range(plan.levels.at[level - 1].memory_end if level else 0, plan.levels.at[level].memory_end):
            self._add_memory(plan.memory.at + index)
        for index in range(plan.levels.at[level - 1].barriers_end if level else 0, plan.levels.at[level].barriers_end):
            if plan.barriers.at[index].ledger.mips:
                self._add_image(plan.barriers.at + index)
            else:
                self._add_buffer(plan.barriers.at + index)
        return 0

    def _add_memory(self, masks: pointer[Masks]) -> cython.int:
        new = vk.new_MemoryBarrier2()
        new.srcStageMask, new.srcAccessMask = masks.src_stages, masks.src_accesses
        new.dstStageMask, new.dstAccessMask = masks.dst_stages, masks.dst_accesses
        slot = extend(address(self.memory), 1)
        self.memory.at[slot] = new
        return 0

    def _add_buffer(self, barrier: pointer[Barrier]) -> cython.int:
        slot = extend(address(self.buffers), 1)
        new: pointer[vk.BufferMemoryBarrier2] = self.buffers.at + slot
        new[0] = vk.new_BufferMemoryBarrier2()
        new.srcStageMask, new.srcAccessMask = barrier.masks.src_stages, barrier.masks.src_accesses
        new.dstStageMask, new.dstAccessMask = barrier.masks.dst_stages, barrier.masks.dst_accesses
        new.srcQueueFamilyIndex = self.context.family_numbers[barrier.src_queue]
        new.dstQueueFamilyIndex = self.context.family_numbers[barrier.dst_queue]
        new.buffer, new.offset = barrier.ledger.handle, barrier.ledger.offset + barrier.begin
        new.size = barrier.end - barrier.begin
        return 0

    def _add_image(self, barrier: pointer[Barrier]) -> cython.int:
        new = vk.new_ImageMemoryBarrier2()
        new.srcStageMask, new.srcAccessMask = barrier.masks.src_stages, barrier.masks.src_accesses
        new.dstStageMask, new.dstAccessMask = barrier.masks.dst_stages, barrier.masks.dst_accesses
        new.image, new.oldLayout, new.newLayout = barrier.ledger.handle, barrier.old_layout, barrier.new_layout
        new.srcQueueFamilyIndex = new.dstQueueFamilyIndex = vk.QUEUE_FAMILY_IGNORED
        if barrier.src_queue != barrier.dst_queue:
            new.srcQueueFamilyIndex = self.context.family_numbers[barrier.src_queue]
            new.dstQueueFamilyIndex = self.context.family_numbers[barrier.dst_queue]
        elif barrier.ledger.ragged and barrier.masks.src_stages:
            # The validation layer leaves such a last row out of an image barrier, and would report a hazard in it.
            self._add_memory(address(barrier.masks))
        part = cython.declare(Rectangle)
        begin: uint64_t = barrier.begin
        while begin < barrier.end:
            by_slice: cython.bint = barrier.ledger.slices and self.counts_slices
            begin = take_rectangle(barrier.ledger, begin, begin + 1 if by_slice else barrier.end, address(part))
            if barrier.ledger.slices:  # the validation layer would take "remaining" for the slices of mip 0
                part.layers = max(1, barrier.ledger.slices >> part.mip) if by_slice else vk.REMAINING_ARRAY_LAYERS
            new.subresourceRange = cast(pointer[vk.ImageSubresourceRange], address(part))[0]
            if by_slice or not (self.images.count and _merge(self.images.at + self.images.count - 1, address(new))):
                slot = extend(address(self.images), 1)
                self.images.at[slot] = new
        return 0

    def _call_barriers(self, flags: uint32_t) -> None:
        if self.memory.count or self.buffers.count or self.images.count:
            info = vk.new_DependencyInfo()
            info.dependencyFlags = flags
            info.memoryBarrierCount, info.pMemoryBarriers = self.memory.count, self.memory.at
            info.bufferMemoryBarrierCount, info.pBufferMemoryBarriers = self.buffers.count, self.buffers.at
            info.imageMemoryBarrierCount, info.pImageMemoryBarriers = self.images.count, self.images.at
            self.api.CmdPipelineBarrier2(self.commands, address(info))
            self.barrier_calls += 1

    def _step(self, source: pointer[ops.Source], begin: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.int:
        api: pointer[vk.Api] = self.api
        commands: uintptr_t = self.commands
        while begin < end:
            op = cast(pointer[ops.Op], source.ops + begin)
            begin += op.size
            span = cast(pointer[ops.Range], op)
            if ops.COPY_BUFFER <= op.code <= ops.RESOLVE:
                self.copies.add(commands, cast(pointer[ops.Copy], op), source)
                continue
            if self.copies.count:
                self.copies.flush()
            if op.code == ops.DRAW:
                self._draw(cast(pointer[ops.Draw], op))
            elif op.code == ops.PUSH:
                api.CmdPushConstants(commands, self.pipeline.layout, self.pipeline.push_stages, 0, op.detail, op + 1)
            elif op.code == ops.BIND:
                self._bind(cast(pointer[ops.Bind], op), source.uniform_offset)
            elif op.code == ops.VERTICES:
                api.CmdBindVertexBuffers2(
                    commands, op.detail, 1, address(span.buffer), address(span.offset), address(span.size), NULL
                )
            elif op.code == ops.INDICES:
                api.CmdBindIndexBuffer(commands, span.buffer, span.offset, op.detail)
            elif op.code == ops.PIPELINE:
                if cast(pointer[ops.Pipeline], op).handle != self.pipeline.handle:
                    self.pipeline = cast(pointer[ops.Pipeline], op)[0]
                    memset(self.bound_sets, 0, sizeof(self.bound_sets))
                    api.CmdBindPipeline(commands, self.pipeline.bind_point, self.pipeline.handle)
            elif op.code == ops.DISPATCH:
                groups = cast(pointer[ops.Dispatch], op)
                api.CmdDispatch(commands, groups.x, groups.y, groups.z)
            elif op.code == ops.DISPATCH_INDIRECT:
                api.CmdDispatchIndirect(commands, span.buffer, span.offset)
            elif op.code == ops.DRAW_INDIRECT:
                self._draw_indirect(cast(pointer[ops.DrawIndirect], op))
            elif op.code == ops.DRAW_MESH:
                groups = cast(pointer[ops.Dispatch], op)
                api.CmdDrawMeshTasksEXT(commands, groups.x, groups.y, groups.z)
            elif op.code == ops.BEGIN_PASS:
                self._begin_pass(cast(pointer[ops.BeginPass], op))
            elif op.code == ops.END_PASS:
                api.CmdEndRendering(commands)
                if op.detail:
                    _empty_pass(api, commands)
            elif op.code == ops.VIEWPORT:
                if memcmp(address(self.viewport), op + 1, sizeof(vk.Viewport)):
                    self.viewport = cast(pointer[ops.SetViewport], op).viewport
                    api.CmdSetViewport(commands, 0, 1, address(self.viewport))
            elif op.code == ops.SCISSOR:
                if memcmp(address(self.scissor), op + 1, sizeof(vk.Rect2D)):
                    self.scissor = cast(pointer[ops.SetScissor], op).rectangle
                    api.CmdSetScissor(commands, 0, 1, address(self.scissor))
            elif op.code < ops.BARRIER:
                self._set_bytes(op)
            else:
                self._special(op)
        return 0

    def _forget_state(self) -> None:
        self.pipeline.handle = 0
        self.viewport.width = self.scissor.offset.x = -1

    def _bind(self, op: pointer[ops.Bind], base: uint32_t) -> None:
        if op.set[0] == self.bound_sets[op.op.detail] and not op.count:
            return
        self.bound_sets[op.op.detail] = op.set[0]
        recorded = cast(pointer[uint32_t], op + 1)
        offsets = cython.declare(uint32_t[16])
        for index in range(op.count):
            offsets[index] = 0 if recorded[index] == ops.UNMOVED else base + recorded[index]
        point, layout = self.pipeline.bind_point, self.pipeline.layout
        self.api.CmdBindDescriptorSets(self.commands, point, layout, op.op.detail, 1, op.set, op.count, offsets)

    def _draw(self, op: pointer[ops.Draw]) -> None:
        api: pointer[vk.Api] = self.api
        commands: uintptr_t = self.commands
        push = cast(cython.p_char, op + 1)
        for _ in range(op.repeats):
            if op.push_size:
                api.CmdPushConstants(commands, self.pipeline.layout, self.pipeline.push_stages, 0, op.push_size, push)
                push += op.push_size
            if op.op.detail:
                api.CmdDrawIndexed(commands, op.count, op.instances, op.first, op.base_vertex, op.first_instance)
            else:
                api.CmdDraw(commands, op.count, op.instances, op.first, op.first_instance)

    def _draw_indirect(self, op: pointer[ops.DrawIndirect]) -> None:
        draw, counted = self.api.CmdDrawIndirect, self.api.CmdDrawIndirectCount
        if op.op.detail == ops.INDEXED_RECORD:
            draw, counted = self.api.CmdDrawIndexedIndirect, self.api.CmdDrawIndexedIndirectCount
        elif op.op.detail == ops.MESH_RECORD:
            draw, counted = self.api.CmdDrawMeshTasksIndirectEXT, self.api.CmdDrawMeshTasksIndirectCountEXT
        if op.count_buffer:
            counted(self.commands, op.buffer, op.offset, op.count_buffer, op.count_offset, op.records, op.op.detail)
        else:
            draw(self.commands, op.buffer, op.offset, op.records, op.op.detail)

    def _begin_pass(self, op: pointer[ops.BeginPass]) -> None:
        attachments = cast(pointer[vk.RenderingAttachmentInfo], op + 1)
        if op.op.detail:
            self._reset_queries(address(op.op))
        if op.view_mask:  # such a pass begins with no state
            self._forget_state()
        info = vk.new_RenderingInfo()
        info.renderArea.extent.width, info.renderArea.extent.height, info.layerCount = op.width, op.height, op.layers
        info.colorAttachmentCount, info.pColorAttachments, info.viewMask = op.colors, attachments, op.view_mask
        if attachments[op.colors].imageView:
            info.pDepthAttachment = attachments + op.colors
        if attachments[op.colors + 1].imageView:
            info.pStencilAttachment = attachments + op.colors + 1
        self.api.CmdBeginRendering(self.commands, address(info))

    def _reset_queries(self, op: pointer[ops.Op]) -> None:
        """Those of the pass that begins here, since Vulkan resets none inside one."""
        while op.code != ops.END_PASS:
            if op.code == ops.BEGIN_QUERY or op.code == ops.TIMESTAMP:
                query = cast(pointer[ops.Query], op)
                self.api.CmdResetQueryPool(self.commands, query.pool, query.first, query.count)
            op = cast(pointer[ops.Op], cast(cython.p_char, op) + op.size)

    def _set_bytes(self, op: pointer[ops.Op]) -> cython.int:
        api: pointer[vk.Api] = self.api
        commands: uintptr_t = self.commands
        span = cast(pointer[ops.Range], op)
        if op.code == ops.FILL:
            api.CmdFillBuffer(commands, span.buffer, span.offset, span.size, span.value)
        elif op.code == ops.UPDATE:
            api.CmdUpdateBuffer(commands, span.buffer, span.offset, span.size, span + 1)
        elif op.code == ops.CLEAR:
            clear = cast(pointer[ops.Clear], op)
            part = address(clear.range)
            if part.aspectMask == vk.IMAGE_ASPECT_COLOR_BIT:
                api.CmdClearColorImage(commands, clear.image, TRANSFER_DST, address(clear.value.color), 1, part)
            else:
                depth = address(clear.value.depthStencil)
                api.CmdClearDepthStencilImage(commands, clear.image, TRANSFER_DST, depth, 1, part)
        else:
            _refuse(op)
        return 0

    def _special(self, op: pointer[ops.Op]) -> cython.int:
        query = cast(pointer[ops.Query], op)
        if op.code == ops.BARRIER:
            self.buffers.count = self.images.count = 0
            resize(address(self.memory), 1)
            self.memory.at[0] = cast(pointer[ops.Barrier], op).barrier
            self._call_barriers(vk.DEPENDENCY_BY_REGION_BIT if op.detail else 0)
        elif op.code == ops.TIMESTAMP:
            if op.detail:
                self.api.CmdResetQueryPool(self.commands, query.pool, query.first, query.count)
            self.api.CmdWriteTimestamp2(self.commands, ALL_COMMANDS, query.pool, query.first)
        elif op.code == ops.BEGIN_QUERY:
            flags: uint32_t = vk.QUERY_CONTROL_PRECISE_BIT if op.detail else 0
            self.api.CmdBeginQuery(self.commands, query.pool, query.first, flags)
        elif op.code == ops.END_QUERY:
            self.api.CmdEndQuery(self.commands, query.pool, query.first)
        elif op.code == ops.BEGIN_LABEL:
            self._relabel(NULL, cast(cython.p_char, op + 1))
        elif op.code == ops.END_LABEL:
            self.api.CmdEndDebugUtilsLabelEXT(self.commands)
        elif op.code == ops.EXECUTE:
            self._execute(cast(pointer[ops.Execute], op))
        elif op.code == ops.CALLBACK:
            self._forget_state()
            with cython.gil:
                cast(object, cast(pointer[ops.Callback], op).function)(self.commands)
        else:
            self._rays(op)
        return 0

    def _rays(self, op: pointer[ops.Op]) -> cython.int:
        api: pointer[vk.Api] = self.api
        pair = cast(pointer[ops.Compact], op)
        if op.code == ops.BUILD:
            slot = extend(address(self.builds), 1)
            extend(address(self.build_ranges), 1)
            self.builds.at[slot] = cast(pointer[ops.Build], op).info
            self.build_ranges.at[slot] = cast(pointer[ops.Build], op).ranges
        elif op.code == ops.TRACE_RAYS:
            at: pointer[vk.StridedDeviceAddressRegionKHR] = cast(pointer[ops.TraceRays], op).regions
            size: pointer[uint32_t] = cast(pointer[ops.TraceRays], op).size
            api.CmdTraceRaysKHR(self.commands, at, at + 1, at + 2, at + 3, size[0], size[1], size[2])
        elif op.code == ops.MEASURE:
            kind: int32_t = vk.QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR
            api.CmdWriteAccelerationStructuresPropertiesKHR(
                self.commands, 1, address(pair.src), kind, pair.dst, pair.query
            )
        elif op.code == ops.COMPACT:
            copy = vk.new_CopyAccelerationStructureInfoKHR()
            copy.src, copy.dst, copy.mode = pair.src, pair.dst, vk.COPY_ACCELERATION_STRUCTURE_MODE_COMPACT_KHR
            api.CmdCopyAccelerationStructureKHR(self.commands, address(copy))
        else:
            _refuse(op)
        return 0

    def _call_builds(self) -> None:
        if self.builds.count:
            self.api.CmdBuildAccelerationStructuresKHR(
                self.commands, self.builds.count, self.builds.at, self.build_ranges.at
            )
            self.builds.count = self.build_ranges.count = 0
            self._forget_state()  # lavapipe builds with shaders, and keeps their size of push constants


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _empty_pass(api: pointer[vk.Api], commands: uintptr_t) -> cython.void:
    """Until another pass begins, lavapipe writes a timestamp for each view of the last, even past the pool's end."""
    info = vk.new_RenderingInfo()
    info.renderArea.extent.width = info.renderArea.extent.height = info.layerCount = 1
    api.CmdBeginRendering(commands, address(info))
    api.CmdEndRendering(commands)


@cython.cfunc
@cython.nogil
def _refuse(op: pointer[ops.Op]) -> cython.int:
    with cython.gil:
        raise SystemError(f"The encoder has no case for op {op.code}.")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(old: pointer[vk.ImageMemoryBarrier2], new: pointer[vk.ImageMemoryBarrier2]) -> cython.bint:
    """Widens `old` to cover `new`, if they differ only in neighbouring mips or layers, or in aspect."""
    if (
        old.image != new.image
        or old.srcQueueFamilyIndex != vk.QUEUE_FAMILY_IGNORED  # an acquire must keep the range of its release
        or new.srcQueueFamilyIndex != vk.QUEUE_FAMILY_IGNORED
        or (old.oldLayout != new.oldLayout or old.newLayout != new.newLayout)
        or (old.srcStageMask != new.srcStageMask or old.srcAccessMask != new.srcAccessMask)
        or (old.dstStageMask != new.dstStageMask or old.dstAccessMask != new.dstAccessMask)
    ):
        return False
    a = address(old.subresourceRange)
    b = address(new.subresourceRange)
    same_mips: cython.bint = a.baseMipLevel == b.baseMipLevel and a.levelCount == b.levelCount
    same_layers: cython.bint = a.baseArrayLayer == b.baseArrayLayer and a.layerCount == b.layerCount
    if same_mips and same_layers:
        a.aspectMask |= b.aspectMask
    elif a.aspectMask == b.aspectMask and same_layers and a.baseMipLevel + a.levelCount == b.baseMipLevel:
        a.levelCount += b.levelCount
    elif a.aspectMask == b.aspectMask and same_mips and a.baseArrayLayer + a.layerCount == b.baseArrayLayer:
        a.layerCount += b.layerCount
    else:
        return False
    return True
