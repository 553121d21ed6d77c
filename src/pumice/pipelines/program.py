"""What a pipeline and its bindings share, in the form that recording reads. They hold this, and not each other."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.libc.string import memcmp
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.structs import AttachmentFormats

from pumice.errors import UsageError
from pumice.pipelines.pointers import PointerUses
from pumice.resources.sampler import Samplers
from pumice.shaders.packing import Packer
from pumice.sync.overlaps import Overlaps
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.context import Handle
from pumice.vulkan.descriptors import PipelineLayout
from pumice.vulkan.pipelines import Targets

if TYPE_CHECKING:
    from pumice.pipelines.layout import Linked
    from pumice.pipelines.vertex_input import Row, Stepping
    from pumice.shaders.blocks import Block, Member

BIND_POINTS = {
    "compute": vk.PIPELINE_BIND_POINT_COMPUTE,
    "graphics": vk.PIPELINE_BIND_POINT_GRAPHICS,
    "ray tracing": vk.PIPELINE_BIND_POINT_RAY_TRACING_KHR,
}
HOW_TO_RUN = {
    "compute": "Dispatch it outside the pass",
    "graphics": "Draw with it in a pass",
    "ray tracing": "Run it with cmd.trace_rays",
}
MOST_KEYS = cython.declare(cython.Py_ssize_t, 64)


class BindingTable(Protocol):
    """`rays.BindingTable`, which is made by a module above this one."""

    buffer: Buffer
    regions: bytes
    command: str

    def check_instances(self, role: str, label: str, instances: Iterable[tuple[int, int, bool]]) -> None: ...


class Variant:
    """A VkPipeline. A graphics pipeline has one for each kind of pass and of vertices."""

    kept_by: int  # the last stream that took hold of it
    table: BindingTable  # of a ray-tracing pipeline
    most_groups: tuple[int, ...] | None  # of a mesh pipeline: along x, y and z, and in all
    strides: pointer[uint32_t]  # for each vertex buffer
    extents: pointer[uint32_t]
    alignments: pointer[uint32_t]

    def __init__(
        self,
        kind: str,
        pipeline: Handle,
        layout: PipelineLayout,
        steps: Sequence[Stepping] = (),
        writes_depth: bool = False,
    ) -> None:
        self.bind_point, self.pipeline, self.layout, self.writes_depth = (
            BIND_POINTS[kind],
            pipeline,
            layout,
            writes_depth,
        )
        for index, step in enumerate(steps):
            self.strides[index], self.extents[index], self.alignments[index] = step

    def bind(self, stream: CommandStream) -> cython.int:
        if self.kept_by != stream.serial:
            self.kept_by = stream.serial
            stream.keep.append(self)
        op = cast(pointer[ops.Pipeline], stream.op(ops.PIPELINE, 0, sizeof(ops.Pipeline)))
        op.bind_point = self.bind_point
        op.handle, op.layout, op.push_stages = self.pipeline.value, self.layout.owned.value, self.layout.push_stages
        return 0


class VariantKey:
    formats: AttachmentFormats
    rows: tuple[Row, ...]
    per_vertex: int
    variant: Variant

    def takes(self, buffers: list[Buffer], count: cython.Py_ssize_t, per_vertex: cython.Py_ssize_t) -> cython.bint:
        if per_vertex != self.per_vertex or count != len(self.rows):
            return False
        for index in range(count):  # noqa: SIM110 (no closure)
            if buffers[index].row is not self.rows[index]:
                return False
        return True


class Feed:
    """A uniform block with a dynamic offset, which `uniforms` can feed."""

    ignored: frozenset[str] | None

    def __init__(self, name: str, block: Block, overrides: Sequence[Feed] = ()) -> None:
        """`overrides` are the same block by the names of single stages."""
        self.name, self.packer, self.overrides = sys.intern(name), Packer(block, False), tuple(overrides)

    def chosen(self, uniforms: dict[str, Any]) -> Feed:
        for override in self.overrides:
            if cast(Feed, override).name in uniforms:
                return override
        return self

    def pack_into(self, value: Any, at: cython.p_char, found: list[object] | None) -> cython.int:
        if self.ignored is not None:
            value = _without(value, self.ignored, self.packer.block.members)
        return self.packer.pack_into(value, at, found)


class Program:
    closed: bool
    ignored: frozenset[str] | None  # members of blocks that earlier code had
    ignores_push: bool
    compute: Variant
    local_size: pointer[uint32_t]
    compile_variant: Callable[[Targets, tuple[Row, ...], tuple[Row, ...]], Variant]

    def __init__(
        self, kind: str, linked: Linked, samplers: Samplers, slots: Sequence[object], feeds: Sequence[Feed]
    ) -> None:
        """`slots` are the plan that `bind` follows, and `feeds` are in the order of their dynamic offsets."""
        self.kind, self.is_compute, self.linked, self.label = kind, kind == "compute", linked, linked.label
        self.samplers, self.submitter, self.context = samplers, samplers.submitter, samplers.submitter.context
        self.layout, self.set_layout = linked.layout, linked.new_set_layout()
        self.slots, self.feeds, self.names = tuple(slots), tuple(feeds), frozenset(linked.names)
        self.closed = linked.refusal is not None
        self.synonyms = linked.interface.synonyms or None
        self.push = None if linked.push is None else Packer(linked.push, True)
        self.pointers = PointerUses(linked) if any([module.pointers for module in linked.modules]) else None  # noqa: C419
        self.push_size: int = 0 if linked.push is None else (linked.push.size + 3) // 4 * 4
        self.command = "dispatch" if self.label == "the compute shader" else f"dispatch {self.label}"
        self.writes = Overlaps()  # for `bind` to reuse
        self.variants: list[VariantKey] = []

    def set_compute(self, variant: Variant | None, local_size: tuple[int, ...]) -> None:
        self.compute = cast(Variant, variant)
        self.local_size[0], self.local_size[1], self.local_size[2] = local_size

    def set_graphics(self, compile_variant: Callable[[Targets, tuple[Row, ...], tuple[Row, ...]], Variant]) -> None:
        self.compile_variant = compile_variant

    def wrong_kind(self) -> UsageError:
        return UsageError(f"{self.label} is a {self.kind} pipeline. {HOW_TO_RUN[self.kind]}.")

    def check_open(self) -> cython.int:
        if self.context.refusal is not None:
            self.context.ensure()
        if self.closed:
            raise UsageError(
                self.linked.refusal or f"The pipeline {self.label} is closed. Close it after its last use."
            )
        return 0

    def variant(
        self,
        formats: pointer[AttachmentFormats],
        buffers: list[Buffer],
        count: cython.Py_ssize_t,
        per_vertex: cython.Py_ssize_t,
    ) -> VariantKey:
        """For a pass and the first `count` buffers, of which those after `per_vertex` step per instance."""
        key: VariantKey
        for key in self.variants:
            if key.takes(buffers, count, per_vertex) and not memcmp(formats, address(key.formats), sizeof(key.formats)):
                return key
        key = VariantKey()
        key.formats, key.per_vertex = formats[0], per_vertex
        key.rows = tuple([buffers[index].row for index in range(count)])
        self._compile(key)
        return key

    def compile_variants_of(self, earlier: Program) -> None:
        """So that code which doesn't suit the passes and vertices in use fails now, and not at a draw."""
        old: VariantKey
        for old in reversed(earlier.variants):
            key: VariantKey = VariantKey()
            key.formats, key.per_vertex, key.rows = old.formats, old.per_vertex, old.rows
            self._compile(key)

    def ignore(self, members: frozenset[str], push: bool) -> None:
        """Lets callers go on giving those members of blocks, and push constants, where this code lacks them."""
        self.ignored, self.ignores_push = members, push
        feed: Feed
        for feed in [each for first in self.feeds for each in (first, *cast(Feed, first).overrides)]:
            feed.ignored = members

    def _compile(self, key: VariantKey) -> None:
        formats: pointer[AttachmentFormats] = address(key.formats)
        colors = tuple([formats.colors[index] for index in range(formats.count)])
        targets = Targets(colors, formats.depth, formats.stencil, formats.samples, formats.view_mask)
        key.variant = self.compile_variant(targets, key.rows[: key.per_vertex], key.rows[key.per_vertex :])
        self.variants = [key, *self.variants[:MOST_KEYS]]

    def check_push(self, value: Any) -> cython.int:
        if value is None and self.push_size:
            raise UsageError(f"{self.label} has push constants, so it takes push= each time.")
        if value is not None and not self.push_size and not self.ignores_push:
            raise UsageError(f"{self.label} has no push constants for push=.")
        return 0

    def pack_push(self, value: Any, at: cython.p_char, found: list[object] | None) -> cython.int:
        """Writes `push_size` bytes. `found` gains the pointers, as in `shaders/packing.py`."""
        if (value is None) == (self.push_size != 0):
            self.check_push(value)
        if self.push is not None:
            cast(pointer[uint32_t], at + self.push_size)[-1] = 0
            if self.ignored is not None:
                value = _without(value, self.ignored, self.push.block.members)
            self.push.pack_into(value, at, found)
        return 0


def _without(value: Any, ignored: frozenset[str], members: Sequence[Member]) -> Any:
    """The value of a block or a struct, less those of the ignored members that it no longer has."""
    if members and isinstance(value, list):
        return [_without(item, ignored, members) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {member.name: member.members for member in members}
    if len(members) == 1 and members[0].members and members[0].name not in value:  # it is that member's value
        return _without(value, ignored, members[0].members)
    kept = [name for name in value if name in inner or name not in ignored]
    return {name: _without(value[name], ignored, inner.get(name, ())) for name in kept}
