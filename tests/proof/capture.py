"""Turns the simulated driver's log into a stream: what each command touches, by the specification's account.

A method named after a Vulkan command takes the rows that recorder.c logs for it. Two footprints can't be known from the
calls and are taken as their first byte: a vertex buffer bound without a size, and the indices of an indirect draw.
"""

import collections
import functools
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import pumice
from proof.spirv import POINTERS, binding_accesses
from proof.stream import HOST, Access, Barrier, BarrierCall, Command, Layout, Resource, Signal, Stage, Submit, Use, Wait
from proof.structures import STRUCTURE_TYPE, StructureCapture, StructureCommands
from pumice import formats

COLOR, DEPTH, STENCIL = 1, 2, 4
LOAD_OP_LOAD, LOAD_OP_CLEAR, LOAD_OP_DONT_CARE = 0, 1, 2
STORE_OP_STORE, STORE_OP_DONT_CARE = 0, 1
GRAPHICS_BIND_POINT, COMPUTE_BIND_POINT = 0, 1
SHADER_STAGES = {
    1: Stage.VERTEX_SHADER,
    2: Stage.TESSELLATION_CONTROL_SHADER,
    4: Stage.TESSELLATION_EVALUATION_SHADER,
    8: Stage.GEOMETRY_SHADER,
    16: Stage.FRAGMENT_SHADER,
    32: Stage.COMPUTE_SHADER,
    64: Stage.TASK_SHADER,
    128: Stage.MESH_SHADER,
}
# By VkDescriptorType. Type 0 is a sampler.
IMAGE_TYPES, TEXEL_TYPES, DYNAMIC_TYPES = (1, 2, 3), (4, 5), (8, 9)
DESCRIPTOR_READS = (
    dict.fromkeys((1, 2, 4), Access.SHADER_SAMPLED_READ)
    | dict.fromkeys((3, 5, 7, 9), Access.SHADER_STORAGE_READ)
    | dict.fromkeys((6, 8), Access.UNIFORM_READ)
    | {STRUCTURE_TYPE: Access.ACCELERATION_STRUCTURE_READ}
)

MIPS_SHADER = np.fromfile(Path(pumice.__file__).parent / "commands/transfer/shaders/mips.comp.spv", np.uint32).tolist()
MAKES_MIPS = object()  # stands for that shader's accesses
POINTER_MARK = 0x70747273  # begins push constants that say what a shader's two pointers reach

_format = functools.cache(formats.from_value)


@dataclass(eq=False)
class Buffer:
    """A VkBuffer: `size` cells of a resource, from `start`."""

    resource: Resource
    size: int
    start: int = 0
    memory: object = None


@dataclass(eq=False)
class Image(Resource):
    format: formats.FormatInfo = None
    size: tuple[int, int, int] = (1, 1, 1)
    mips: int = 1
    layers: int = 1

    @property
    def aspects(self):
        return (
            [COLOR] if self.format.is_color else [DEPTH] * self.format.has_depth + [STENCIL] * self.format.has_stencil
        )

    def spans(self, aspects, mip, mips, layer, layers):
        """The cells of a subresource range. A count of -1 means the rest."""
        stop = self.layers if layers < 0 else layer + layers
        rows = [
            (plane * self.mips + level) * self.layers
            for plane, aspect in enumerate(self.aspects)
            if aspect & aspects
            for level in range(mip, self.mips if mips < 0 else mip + mips)
        ]
        return tuple((row + layer, row + stop) for row in rows)

    def uses(self, subresources, stage, access, layout, fills=0, edge=None, box=None):
        return [Use(self, *span, stage, access, layout, fills, edge, box) for span in self.spans(*subresources)]

    def part(self, mip, extent):
        """How much of a subresource a box of this extent is."""
        return math.prod(min(1, length / max(1, whole >> mip)) for length, whole in zip(extent, self.size, strict=True))


class Capture(StructureCapture):
    """Follows one device from its creation."""

    def __init__(self, control):
        self.control = control
        control.record()
        self.objects = {}  # by handle; a handle that is used again replaces its entry
        self.events = []
        self.serials = itertools.count()
        self.addresses = {}  # of buffers
        self.holdings = collections.deque()

    def take(self):
        """The events since the last call."""
        self.events = []
        for name, *rows in self.control.take_log():
            if name.startswith("Cmd"):
                self.objects[rows[0][0]].append((name[3:], rows[1:]))
            else:
                getattr(self, name)(*rows)
        return self.events

    # ---- Objects

    def AllocateMemory(self, row):
        self.objects[row[0]] = SimpleNamespace(host_visible=bool(row[1]), offsets={})

    def CreateBuffer(self, row):
        handle, size, concurrent = row
        self.objects[handle] = Buffer(Resource(f"buffer{next(self.serials)}", size, concurrent=bool(concurrent)), size)

    def BindBufferMemory(self, row):
        """A buffer that lies within another is an alias, and shares its cells."""
        buffer, memory, offset = self.objects[row[0]], self.objects[row[1]], row[2]
        buffer.resource.host_visible, buffer.memory = memory.host_visible, memory
        for other, start in memory.offsets.items():
            within = start <= offset and offset + buffer.size <= start + other.size
            if within and other.resource.concurrent == buffer.resource.concurrent:
                buffer.resource, buffer.start = other.resource, other.start + offset - start
                return
        memory.offsets[buffer] = offset

    def GetBufferDeviceAddress(self, row):
        self.addresses[self.objects[row[0]]] = row[1]

    def at(self, address, size):
        """The cells behind a device address, in the smallest buffer that has them."""
        holders = [each for each, start in self.addresses.items() if start <= address <= start + each.size - size]
        buffer = min(holders, key=lambda each: each.size)
        return _bytes(buffer, address - self.addresses[buffer], size)

    def DestroyBuffer(self, row):
        buffer = self.objects.get(row[0])
        if isinstance(buffer, Buffer):
            self.addresses.pop(buffer, None)
        if isinstance(buffer, Buffer) and buffer.memory and buffer in buffer.memory.offsets:
            del buffer.memory.offsets[buffer]
            self._destroy(buffer.resource)

    def DestroyImage(self, row):
        if isinstance(image := self.objects.get(row[0]), Image):  # or it is an earlier device's
            self._destroy(image)

    def _destroy(self, resource):
        resource.destroyed = True
        if resource.unbound:
            self.events.append(Command(HOST, "destroy", [Use(resource, 0, resource.cells, Stage.HOST, Access.NONE)]))

    def CreateBufferView(self, row):
        self.objects[row[0]] = _bytes(self.objects[row[1]], *row[2:])

    def CreateImage(self, row):
        handle, format, *size, mips, layers, concurrent = row
        name = f"image{next(self.serials)}"
        image = Image(name, 0, True, bool(concurrent), format=_format(format), size=size, mips=mips, layers=layers)
        image.cells = len(image.aspects) * mips * layers
        self.objects[handle] = image

    def CreateImageView(self, row):
        image, subresources = self.objects[row[1]], row[2:]
        if image.size[2] > 1:  # a view's layers may be slices, but a 3D image has one subresource a mip
            subresources[3:] = 0, 1
        self.objects[row[0]] = image, subresources

    def CreateSemaphore(self, row):
        self.objects[row[0]] = SimpleNamespace(name=f"semaphore{next(self.serials)}", signals=0)

    def CreateShaderModule(self, row, words):
        self.objects[row[0]] = MAKES_MIPS if list(words) == MIPS_SHADER else binding_accesses(words)

    def CreateComputePipelines(self, row):
        self.objects[row[0]] = SimpleNamespace(shaders={Stage.COMPUTE_SHADER: self.objects[row[1]]})

    def CreateGraphicsPipelines(self, row, *shaders):
        handle, vertex_buffers, blended, tests_depth, writes_depth, tests_stencil, writes_stencil = row
        self.objects[handle] = SimpleNamespace(
            shaders={SHADER_STAGES[stage]: self.objects[module] for stage, module in shaders},
            vertex_buffers=vertex_buffers,
            reads={COLOR: blended, DEPTH: tests_depth, STENCIL: tests_stencil},  # a bit for each attachment
            writes={COLOR: -1, DEPTH: writes_depth, STENCIL: writes_stencil},
        )

    def AllocateDescriptorSets(self, handles):
        self.objects |= {handle: {} for handle in handles}

    def UpdateDescriptorSets(self, *rows):
        for (handle, binding, element, kind), (target, *rest) in zip(rows[::2], rows[1::2], strict=True):
            if contents := self.objects.pop((handle, "contents"), None):  # of a table's set, as commands saw them
                self._destroy(contents)
            if not target:
                self.objects[handle].pop((binding, element), None)
            elif kind in DESCRIPTOR_READS:
                self.objects[handle][binding, element] = kind, self.objects[target], rest

    def BeginCommandBuffer(self, row):
        """Its calls are read at each submit, which is when a table's descriptors count."""
        self.objects[row[0]] = []

    # ---- Queues and the host

    def _semaphore(self, kind, queue, handle, value=0, stage=Stage.ALL_COMMANDS):
        """A binary semaphore is a timeline that counts its signals."""
        semaphore = self.objects[handle]
        semaphore.signals += kind is Signal and not value
        self.events.append(kind(queue, semaphore.name, value or semaphore.signals, stage))

    def QueueSubmit2(self, row, *rows):
        queue, waits, buffers = row
        self.events.append(Submit(queue))
        for wait in rows[:waits]:
            self._semaphore(Wait, queue, *wait)
        for (handle,) in rows[waits : waits + buffers]:
            commands = CommandBuffer(self.objects, self.at)
            for name, arguments in self.objects[handle]:
                getattr(commands, name)(*arguments)
            self.events += [kind(queue, *fields) for kind, *fields in commands.recorded]
        for signal in rows[waits + buffers :]:
            self._semaphore(Signal, queue, *signal)

    def WaitSemaphores(self, *rows):
        for row in rows:
            self._semaphore(Wait, HOST, *row)

    def InvalidateMappedMemoryRanges(self, *rows):
        uses = []
        for memory, start, size in rows:
            for buffer, offset in self.objects[memory].offsets.items():
                span = max(0, start - offset), buffer.size if size < 0 else min(buffer.size, start + size - offset)
                if span[0] < span[1]:
                    uses.append(Use(buffer.resource, *span, Stage.HOST, Access.HOST_READ))
        self.events.append(Command(HOST, "invalidate", uses))

    # ---- Presenting. The engine's hold on each image is a queue of its own.

    def CreateSwapchainKHR(self, row):
        self.objects[row[0]] = SimpleNamespace(form=row[1:], images=[])

    def GetSwapchainImagesKHR(self, row, handles):
        swapchain = self.objects[row[0]]
        for handle in handles:
            self.CreateImage([handle, *swapchain.form])
        swapchain.images = [self.objects[handle] for handle in handles]

    def AcquireNextImageKHR(self, row):
        image = self.objects[row[0]].images[row[1]]
        held = Use(image, 0, 1, Stage.UNNAMED, Access.NONE)
        self.events.append(Command(f"display of {image.name}", "acquire", [held]))
        self._semaphore(Signal, f"display of {image.name}", row[2])

    def QueuePresentKHR(self, row, waits):
        image = self.objects[row[0]].images[row[1]]
        for handle in waits:
            self._semaphore(Wait, f"display of {image.name}", handle)
        shown = Use(image, 0, 1, Stage.UNNAMED, Access.MEMORY_READ, Layout.PRESENT_SRC_KHR)
        self.events.append(Command(f"display of {image.name}", "present", [shown]))


def _bytes(buffer, offset, size):
    return buffer.resource, buffer.start + offset, buffer.start + (buffer.size if size < 0 else offset + size)


class CommandBuffer(StructureCommands):
    def __init__(self, objects, at):
        self.objects, self.at = objects, at
        self.recorded = []  # events without their queue
        self.pipelines, self.sets, self.vertex_buffers = {}, {}, {}
        self.table_contents = {}
        self.index_buffer = self.attachments = self.pass_uses = self.pushed = None

    def _add(self, name, uses):
        self.recorded.append((Command, name, uses))

    def PipelineBarrier2(self, *rows):
        barriers = []
        for row in rows:
            masks, families, layouts, resource, spans = row[:4], row[4:6], row[12:] or (None, None), None, ()
            if families:
                if isinstance(resource := self.objects[row[6]], Image):
                    spans = resource.spans(*row[7:12])
                else:
                    resource, *span = _bytes(resource, *row[7:])
                    spans = (tuple(span),)
            barriers.append(Barrier(*masks, resource, spans, *layouts, *families))
        self.recorded.append((BarrierCall, barriers))

    # ---- Transfers

    def _buffer_use(self, row, stage, access):
        return Use(*_bytes(self.objects[row[0]], *row[1:]), stage, access, fills=access == Access.TRANSFER_WRITE)

    def _box(self, row, stage, access):
        image = self.objects[row[0]]
        if access != Access.TRANSFER_WRITE:
            return image.uses(row[2:7], stage, access, row[1])
        box = tuple(range(start, start + length) for length, start in zip(row[7:10], row[10:], strict=True))
        return image.uses(row[2:7], stage, access, row[1], image.part(row[3], row[7:10]), box=box)

    def _pitched(self, row, box, access):
        """The bytes from the first to the last that a buffer-image copy addresses."""
        handle, offset, row_length, image_height = row
        image, (aspect, _, _, layer, layers, width, height, depth) = self.objects[box[0]], box[2:10]
        block = {COLOR: image.format.block_bytes, DEPTH: image.format.dtype.itemsize, STENCIL: 1}[aspect]
        across, down = image.format.blocks(width, height)
        pitch, rows = image.format.blocks(row_length or width, image_height or height)
        slices = depth * (image.layers - layer if layers < 0 else layers)
        blocks = ((slices - 1) * rows + down - 1) * pitch + across
        fills = access == Access.TRANSFER_WRITE and blocks == slices * down * across
        return Use(*_bytes(self.objects[handle], offset, blocks * block), Stage.COPY, access, fills=fills)

    def _between_images(self, name, stage, rows):
        accesses = itertools.cycle([Access.TRANSFER_READ, Access.TRANSFER_WRITE])
        self._add(name, [use for row in rows for use in self._box(row, stage, next(accesses))])

    def CopyBuffer(self, *rows):
        accesses = itertools.cycle([Access.TRANSFER_READ, Access.TRANSFER_WRITE])
        self._add("copy", [self._buffer_use(row, Stage.COPY, next(accesses)) for row in rows])

    def _buffer_and_image(self, buffers, buffer_access, boxes, image_access):
        uses = [self._pitched(row, box, buffer_access) for row, box in zip(buffers, boxes, strict=True)]
        self._add("copy", uses + [use for box in boxes for use in self._box(box, Stage.COPY, image_access)])

    def CopyBufferToImage(self, *rows):
        self._buffer_and_image(rows[::2], Access.TRANSFER_READ, rows[1::2], Access.TRANSFER_WRITE)

    def CopyImageToBuffer(self, *rows):
        self._buffer_and_image(rows[1::2], Access.TRANSFER_WRITE, rows[::2], Access.TRANSFER_READ)

    def CopyImage(self, *rows):
        self._between_images("copy", Stage.COPY, rows)

    def BlitImage(self, *rows):
        self._between_images("blit", Stage.BLIT, rows)

    def ResolveImage(self, *rows):
        self._between_images("resolve", Stage.RESOLVE, rows)

    def FillBuffer(self, row):
        self._add("fill", [self._buffer_use(row, Stage.CLEAR, Access.TRANSFER_WRITE)])

    def ClearColorImage(self, *rows):
        image, layout = self.objects[rows[0][0]], rows[0][1]
        cleared = (image.uses(row[2:], Stage.CLEAR, Access.TRANSFER_WRITE, layout, 1) for row in rows)
        self._add("clear", [use for uses in cleared for use in uses])

    UpdateBuffer, ClearDepthStencilImage = FillBuffer, ClearColorImage

    # ---- Shaders

    def BindPipeline(self, row):
        self.pipelines[row[0]] = self.objects[row[1]]

    def BindDescriptorSets(self, row, handles, *offsets):
        point, first = row
        offsets = iter(offsets)
        for number, handle in enumerate(handles, first):
            bound = self.sets[point, number] = []
            for (binding, _), (kind, target, rest) in sorted(self.objects[handle].items()):
                if kind in IMAGE_TYPES:
                    places = [(target[0], *span, rest[0]) for span in target[0].spans(*target[1])]
                elif kind == STRUCTURE_TYPE:
                    places = [(*use[:3], None, use.holder) for use in target.reads(Stage.NONE)]
                elif kind in TEXEL_TYPES:
                    places = [(*target, None)]
                else:
                    offset = rest[0] + (next(offsets)[0] if kind in DYNAMIC_TYPES else 0)
                    places = [(*_bytes(target, offset, rest[1]), None)]
                bound += [(binding, DESCRIPTOR_READS[kind], place) for place in places]
            if number:
                contents = self.objects.setdefault((handle, "contents"), Resource(f"set{handle}", 1, concurrent=True))
                self.table_contents[point, number] = contents
                for resource in (contents, *(place[0] for _, _, place in bound)):
                    resource.unbound = True

    def PushConstants(self, row=(0,)):
        self.pushed = row
        if row[0] == POINTER_MARK:
            pointers = enumerate([row[1:3], row[3:5]])
            reached = [(index, self.at(address, 4 * words)) for index, (address, words) in pointers if words]
            for _, (resource, _, _) in reached:
                resource.unbound = True
            for point in (GRAPHICS_BIND_POINT, COMPUTE_BIND_POINT):
                self.sets[point, POINTERS] = [
                    (index, Access.SHADER_STORAGE_READ, (*span, None)) for index, span in reached
                ]

    def _shader_uses(self, point):
        uses = []
        for stage, (read, written) in self.pipelines[point].shaders.items():
            for number in {number for number, _ in read | written}:
                if number > 0:
                    uses.append(Use(self.table_contents[point, number], 0, 1, stage, Access.NONE))
                for binding, read_access, place in self.sets[point, number]:
                    *span, layout, holder = (*place, None)[:5]
                    if (number, binding) in read:
                        uses.append(Use(*span, stage, read_access, layout, holder=holder))
                    if (number, binding) in written:
                        uses.append(Use(*span, stage, Access.SHADER_STORAGE_WRITE, layout))
        return uses

    def _arguments(self, row):
        return self._buffer_use(row, Stage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ)

    def _scratch_uses(self):
        """Pumice's shader for mips fills two buffers through pointers. Each has at least the 256 bytes of a span."""
        accesses = Access.SHADER_STORAGE_WRITE, Access.SHADER_STORAGE_READ
        spans = [self.at(address, 256) for address in self.pushed[1::2]]
        return [Use(*span, Stage.COMPUTE_SHADER, access, fills=1) for span in spans for access in accesses]

    def Dispatch(self):
        makes_mips = self.pipelines[COMPUTE_BIND_POINT].shaders[Stage.COMPUTE_SHADER] is MAKES_MIPS
        self._add("dispatch", self._scratch_uses() if makes_mips else self._shader_uses(COMPUTE_BIND_POINT))

    def DispatchIndirect(self, row):
        self._add("dispatch", [self._arguments(row), *self._shader_uses(COMPUTE_BIND_POINT)])

    # ---- Passes

    def _attachment(self, aspect, view, layout, stage, writes, fills=0, edge=None):
        image, (_, mip, _, layer, _) = self.objects[view]
        if stage == Stage.COLOR_ATTACHMENT_OUTPUT:
            access = Access.COLOR_ATTACHMENT_WRITE if writes else Access.COLOR_ATTACHMENT_READ
        else:
            access = Access.DEPTH_STENCIL_ATTACHMENT_WRITE if writes else Access.DEPTH_STENCIL_ATTACHMENT_READ
        place = mip, 1, layer, 1 if image.size[2] > 1 else self.area[2]
        part = image.part(mip, (*self.area[:2], 1))
        whole = image.part(mip, (*self.area[:2], image.size[2])) == 1  # of a volume, the slice is all that a pass sees
        uses = image.uses((aspect, *place), stage, access, layout, fills * part, edge if whole else None)
        if writes:  # writing one aspect may read and write back the other
            uses += image.uses((~aspect, *place), stage, access, None)
        self.pass_uses |= dict.fromkeys(uses)

    def BeginRendering(self, area, *attachments):
        self.area, self.attachments, self.pass_uses = area, attachments, {}
        depths = [attachment for attachment in attachments if attachment[0] != COLOR]
        if len(depths) == 1:  # an attachment's view uses both aspects, whichever it names
            aspect, _, view, layout, *_ = depths[0]
            self._attachment(aspect ^ (DEPTH | STENCIL), view, layout, Stage.EARLY_FRAGMENT_TESTS, False)
        for aspect, _, view, layout, load, *_ in attachments:
            stage = Stage.COLOR_ATTACHMENT_OUTPUT if aspect == COLOR else Stage.EARLY_FRAGMENT_TESTS
            if (fills := {LOAD_OP_LOAD: 0, LOAD_OP_CLEAR: 1, LOAD_OP_DONT_CARE: -1}.get(load)) is not None:
                edge = "first" if load == LOAD_OP_CLEAR else None
                self._attachment(aspect, view, layout, stage, load != LOAD_OP_LOAD, fills, edge)

    def EndRendering(self):
        for aspect, _, view, layout, _, store, resolve, resolve_layout in self.attachments:
            if resolve:
                self._attachment(aspect, view, layout, Stage.COLOR_ATTACHMENT_OUTPUT, False)
                self._attachment(aspect, resolve, resolve_layout, Stage.COLOR_ATTACHMENT_OUTPUT, True, 1)
            stage = Stage.COLOR_ATTACHMENT_OUTPUT if aspect == COLOR else Stage.LATE_FRAGMENT_TESTS
            if (fills := {STORE_OP_STORE: 0, STORE_OP_DONT_CARE: -1}.get(store)) is not None:
                self._attachment(aspect, view, layout, stage, True, fills, "last")
        self._add("pass", list(self.pass_uses))

    def BindVertexBuffers(self, *rows):
        for binding, handle, offset, size in rows:
            span = _bytes(self.objects[handle], offset, size or 1)
            self.vertex_buffers[binding] = Use(*span, Stage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ)

    BindVertexBuffers2 = BindVertexBuffers

    def BindIndexBuffer(self, row):
        self.index_buffer = row

    def Draw(self):
        pipeline = self.pipelines[GRAPHICS_BIND_POINT]
        vertices = [use for binding, use in self.vertex_buffers.items() if pipeline.vertex_buffers >> binding & 1]
        self.pass_uses |= dict.fromkeys(vertices + self._shader_uses(GRAPHICS_BIND_POINT))
        for aspect, index, view, layout, *_ in self.attachments:
            tests = Stage.EARLY_FRAGMENT_TESTS, Stage.LATE_FRAGMENT_TESTS
            for stage in (Stage.COLOR_ATTACHMENT_OUTPUT,) if aspect == COLOR else tests:
                for writes, attachments in enumerate((pipeline.reads[aspect], pipeline.writes[aspect])):
                    if attachments >> index & 1:
                        self._attachment(aspect, view, layout, stage, writes)

    def DrawIndexed(self, row):
        handle, offset, width = self.index_buffer
        indices = handle, offset + row[0] * width, row[1] * width
        self.pass_uses[self._buffer_use(indices, Stage.INDEX_INPUT, Access.INDEX_READ)] = None
        self.Draw()

    def DrawIndirect(self, *rows):
        self.pass_uses |= dict.fromkeys(map(self._arguments, rows))
        self.Draw()

    def DrawIndexedIndirect(self, *rows):
        self.pass_uses |= dict.fromkeys(map(self._arguments, rows))
        self.DrawIndexed((0, 1))

    DrawMeshTasksEXT, DrawIndexedIndirectCount = Draw, DrawIndexedIndirect
    DrawIndirectCount = DrawMeshTasksIndirectEXT = DrawMeshTasksIndirectCountEXT = DrawIndirect
