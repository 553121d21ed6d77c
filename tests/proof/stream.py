"""What the queues and the host do, in the order it was handed to them, with the specification's numbers."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import NamedTuple

GRAPHICS, COMPUTE, TRANSFER = 0, 1, 2  # each queue is also its own family
HOST = "host"


class Stage:
    NONE = 0
    TOP_OF_PIPE = 1 << 0
    DRAW_INDIRECT = 1 << 1
    VERTEX_INPUT = 1 << 2
    VERTEX_SHADER = 1 << 3
    TESSELLATION_CONTROL_SHADER = 1 << 4
    TESSELLATION_EVALUATION_SHADER = 1 << 5
    GEOMETRY_SHADER = 1 << 6
    FRAGMENT_SHADER = 1 << 7
    EARLY_FRAGMENT_TESTS = 1 << 8
    LATE_FRAGMENT_TESTS = 1 << 9
    COLOR_ATTACHMENT_OUTPUT = 1 << 10
    COMPUTE_SHADER = 1 << 11
    ALL_TRANSFER = 1 << 12
    BOTTOM_OF_PIPE = 1 << 13
    HOST = 1 << 14
    ALL_GRAPHICS = 1 << 15
    ALL_COMMANDS = 1 << 16
    TASK_SHADER = 1 << 19
    MESH_SHADER = 1 << 20
    RAY_TRACING_SHADER = 1 << 21
    ACCELERATION_STRUCTURE_BUILD = 1 << 25
    COPY = 1 << 32
    RESOLVE = 1 << 33
    BLIT = 1 << 34
    CLEAR = 1 << 35
    INDEX_INPUT = 1 << 36
    VERTEX_ATTRIBUTE_INPUT = 1 << 37
    PRE_RASTERIZATION_SHADERS = 1 << 38
    UNNAMED = 1 << 62  # ours, for work that only ALL_COMMANDS names: transitions, releases, acquires, presenting


class Access:
    NONE = 0
    INDIRECT_COMMAND_READ = 1 << 0
    INDEX_READ = 1 << 1
    VERTEX_ATTRIBUTE_READ = 1 << 2
    UNIFORM_READ = 1 << 3
    SHADER_READ = 1 << 5
    SHADER_WRITE = 1 << 6
    COLOR_ATTACHMENT_READ = 1 << 7
    COLOR_ATTACHMENT_WRITE = 1 << 8
    DEPTH_STENCIL_ATTACHMENT_READ = 1 << 9
    DEPTH_STENCIL_ATTACHMENT_WRITE = 1 << 10
    TRANSFER_READ = 1 << 11
    TRANSFER_WRITE = 1 << 12
    HOST_READ = 1 << 13
    HOST_WRITE = 1 << 14
    MEMORY_READ = 1 << 15
    MEMORY_WRITE = 1 << 16
    ACCELERATION_STRUCTURE_READ = 1 << 21
    ACCELERATION_STRUCTURE_WRITE = 1 << 22
    SHADER_SAMPLED_READ = 1 << 32
    SHADER_STORAGE_READ = 1 << 33
    SHADER_STORAGE_WRITE = 1 << 34
    SHADER_BINDING_TABLE_READ = 1 << 40


class Layout(IntEnum):
    UNDEFINED = 0
    GENERAL = 1
    COLOR_ATTACHMENT_OPTIMAL = 2
    DEPTH_STENCIL_ATTACHMENT_OPTIMAL = 3
    DEPTH_STENCIL_READ_ONLY_OPTIMAL = 4
    SHADER_READ_ONLY_OPTIMAL = 5
    TRANSFER_SRC_OPTIMAL = 6
    TRANSFER_DST_OPTIMAL = 7
    PRESENT_SRC_KHR = 1000001002
    READ_ONLY_OPTIMAL = 1000314000
    ATTACHMENT_OPTIMAL = 1000314001


def mask(kind, words):
    """`mask(Stage, "COPY BLIT")`."""
    return sum(getattr(kind, word) for word in set(words.split()))


def names(kind, bits):
    return " ".join(name for name, bit in vars(kind).items() if name.isupper() and bits & bit) or "NONE"


# ---- What masks stand for

_GEOMETRY = "VERTEX_SHADER TESSELLATION_CONTROL_SHADER TESSELLATION_EVALUATION_SHADER GEOMETRY_SHADER"
_FRAGMENTS = "EARLY_FRAGMENT_TESTS FRAGMENT_SHADER LATE_FRAGMENT_TESTS COLOR_ATTACHMENT_OUTPUT"
_PRIMITIVES = f"DRAW_INDIRECT INDEX_INPUT VERTEX_ATTRIBUTE_INPUT {_GEOMETRY} {_FRAGMENTS}"
_MESHES = f"DRAW_INDIRECT TASK_SHADER MESH_SHADER {_FRAGMENTS}"
_GRAPHICS = f"{_PRIMITIVES} {_MESHES}"
_PIPELINES = [
    [getattr(Stage, name) for name in order.split()] for order in (_PRIMITIVES, _MESHES, "DRAW_INDIRECT COMPUTE_SHADER")
]
EVERY_STAGE = mask(Stage, f"{_GRAPHICS} COMPUTE_SHADER COPY RESOLVE BLIT CLEAR UNNAMED")
EVERY_STAGE |= Stage.RAY_TRACING_SHADER | Stage.ACCELERATION_STRUCTURE_BUILD
_STAGE_GROUPS = {
    Stage.VERTEX_INPUT: Stage.INDEX_INPUT | Stage.VERTEX_ATTRIBUTE_INPUT,
    Stage.PRE_RASTERIZATION_SHADERS: mask(Stage, f"{_GEOMETRY} TASK_SHADER MESH_SHADER"),
    Stage.ALL_TRANSFER: mask(Stage, "COPY RESOLVE BLIT CLEAR"),
    Stage.ALL_GRAPHICS: mask(Stage, _GRAPHICS),
    Stage.ALL_COMMANDS: EVERY_STAGE,
}
WRITES = sum(bit for name, bit in vars(Access).items() if name.endswith("_WRITE"))
_ACCESS_GROUPS = {
    Access.SHADER_READ: mask(Access, "SHADER_SAMPLED_READ SHADER_STORAGE_READ SHADER_BINDING_TABLE_READ"),
    Access.SHADER_WRITE: Access.SHADER_STORAGE_WRITE,
    Access.MEMORY_READ: sum(bit for name, bit in vars(Access).items() if name.endswith("_READ")),
    Access.MEMORY_WRITE: WRITES,
}


def _spelled_out(bits, groups):
    for group, members in groups.items():
        if bits & group:
            bits |= members
    return bits & ~sum(groups)


@cache
def stages(bits):
    """The stages of an access scope: just those named."""
    return _spelled_out(bits, _STAGE_GROUPS) & ~(Stage.TOP_OF_PIPE | Stage.BOTTOM_OF_PIPE)


@cache
def accesses(bits):
    return _spelled_out(bits, _ACCESS_GROUPS)


def _with_rest_of_pipeline(bits, direction):
    scope = named = stages(bits)
    for pipeline in _PIPELINES:
        order = pipeline[::direction]
        start = next((index for index, stage in enumerate(order) if named & stage), len(order))
        scope |= sum(order[start:])
    return scope


@cache
def first_scope(bits):
    """The stages that a source mask waits for: those named and the logically earlier ones."""
    return EVERY_STAGE if bits & Stage.BOTTOM_OF_PIPE else _with_rest_of_pipeline(bits, -1)


@cache
def second_scope(bits):
    """The stages that a destination mask holds back: those named and the logically later ones."""
    return EVERY_STAGE if bits & Stage.TOP_OF_PIPE else _with_rest_of_pipeline(bits, 1)


# ---- Events


@dataclass(eq=False)
class Resource:
    """A row of cells: the bytes of a buffer, or the (aspect, mip, layer) subresources of an image."""

    name: str
    cells: int
    is_image: bool = False
    concurrent: bool = False
    host_visible: bool = False  # the host writes it unseen, so it always has contents
    destroyed: bool = False
    unbound: bool = False  # it is reached through a table or a pointer, so only the checker sees it destroyed too soon


class Use(NamedTuple):
    """One stage's one kind of access to the cells from `start` up to `stop`."""

    resource: Resource
    start: int
    stop: int
    stage: int
    access: int
    layout: int | None = None
    fills: float = 0  # the part of each cell that is certain to be overwritten; negative if the contents are dropped
    edge: str | None = None  # "first" for a pass's clear and "last" for its store, which bracket its other accesses
    box: tuple[range, range, range] | None = None  # the texels that a transfer writes
    holder: tuple | None = None  # the TLAS through which a BLAS is read


class Command(NamedTuple):
    """A transfer, a dispatch, a whole render pass, a present, or a read by the host."""

    queue: object
    name: str
    uses: list[Use]


class Barrier(NamedTuple):
    src_stage: int
    src_access: int
    dst_stage: int
    dst_access: int
    resource: Resource | None = None  # None in a global barrier
    spans: tuple[tuple[int, int], ...] = ()
    old_layout: int | None = None
    new_layout: int | None = None
    src_family: int | None = None
    dst_family: int | None = None

    def __str__(self):
        text = f"{names(Stage, self.src_stage)} / {names(Access, self.src_access)} -> "
        text += f"{names(Stage, self.dst_stage)} / {names(Access, self.dst_access)}"
        if self.resource:
            text += f", {self.resource.name} {list(self.spans)}"
        if self.old_layout is not None:
            text += f", {Layout(self.old_layout).name} -> {Layout(self.new_layout).name}"
        if self.src_family != self.dst_family:
            text += f", family {self.src_family} -> {self.dst_family}"
        return text


class BarrierCall(NamedTuple):
    queue: object
    barriers: list[Barrier]


class Submit(NamedTuple):
    queue: object


class Signal(NamedTuple):
    queue: object
    semaphore: object
    value: int
    stage: int = Stage.ALL_COMMANDS


class Wait(NamedTuple):
    queue: object
    semaphore: object
    value: int
    stage: int = Stage.ALL_COMMANDS


def listing(events, first=0):
    """The stream as numbered lines."""
    lines = []
    for number, event in enumerate(events, first):
        match event:
            case Command(_, name, uses):
                parts = [name] + [
                    f"{names(Stage, use.stage)} / {names(Access, use.access)}, {use.resource.name} "
                    f"[{use.start}:{use.stop}]" + (f", {Layout(use.layout).name}" if use.layout is not None else "")
                    for use in uses
                ]
            case BarrierCall(_, barriers):
                parts = ["barrier", *map(str, barriers)]
            case Submit():
                parts = ["submit"]
            case _:
                parts = [f"{type(event).__name__.lower()} {event.semaphore} = {event.value}"]
        lines.append(f"{number:5} on {event.queue}: " + "\n            ".join(parts))
    return "\n".join(lines)
