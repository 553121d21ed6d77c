"""The one table of what commands do to memory.

An access is a set of (stage, access) pairs, one bit each. Vulkan keeps stages and accesses in separate masks, and
OR-ing those claims pairs that no barrier ever made visible. So the tracker thinks in pairs, and turns them into
masks only to write a barrier.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from pumice._flag_table import ACCESSES, LAYOUTS, STAGES
from pumice.errors import choose
from pumice.stages import STAGES as SHADER_STAGES


class Scope(NamedTuple):
    stages: int
    accesses: int


MOST_PAIRS = 64

# For each bit: what a barrier after it waits for, and what a barrier before it holds back.
SOURCES: list[Scope] = []
DESTINATIONS: list[Scope] = []


def _scope(stage: str, *accesses: str) -> Scope:
    return Scope(STAGES.get(stage, 0), sum(ACCESSES[name] for name in accesses))


def _pair(stage: str, *accesses: str, source: Scope | None = None) -> int:
    if len(SOURCES) == MOST_PAIRS:
        raise OverflowError(f"An access is {MOST_PAIRS} bits wide, so there is no room for {stage} {accesses}.")
    DESTINATIONS.append(_scope(stage, *accesses))
    SOURCES.append(source or DESTINATIONS[-1])
    return 1 << (len(SOURCES) - 1)


def _per_shader(access: str) -> dict[str, int]:
    """By shader. Those of ray tracing are one stage, so they share a pair."""
    stages = dict.fromkeys(stage.pipeline_stage for stage in SHADER_STAGES.values())
    made = {stage: _pair(stage, access) for stage in stages}
    return {shader: made[stage.pipeline_stage] for shader, stage in SHADER_STAGES.items()}


def union(by_name: dict[str, int]) -> int:
    return sum(set(by_name.values()))


_DEPTH_READ, _DEPTH_WRITE = "DEPTH_STENCIL_ATTACHMENT_READ", "DEPTH_STENCIL_ATTACHMENT_WRITE"

COPY_READ = _pair("COPY", "TRANSFER_READ")
COPY_WRITE = _pair("COPY", "TRANSFER_WRITE")
BLIT_READ = _pair("BLIT", "TRANSFER_READ")
BLIT_WRITE = _pair("BLIT", "TRANSFER_WRITE")
RESOLVE_READ = _pair("RESOLVE", "TRANSFER_READ")
RESOLVE_WRITE = _pair("RESOLVE", "TRANSFER_WRITE")
CLEAR_WRITE = _pair("CLEAR", "TRANSFER_WRITE")
INDIRECT_READ = _pair("DRAW_INDIRECT", "INDIRECT_COMMAND_READ")
INDEX_READ = _pair("INDEX_INPUT", "INDEX_READ")
VERTEX_READ = _pair("VERTEX_ATTRIBUTE_INPUT", "VERTEX_ATTRIBUTE_READ")
UNIFORM_READ = _per_shader("UNIFORM_READ")
SAMPLED_READ = _per_shader("SHADER_SAMPLED_READ")
STORAGE_READ = _per_shader("SHADER_STORAGE_READ")
STORAGE_WRITE = _per_shader("SHADER_STORAGE_WRITE")
COLOR_READ = _pair("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_READ")
COLOR_WRITE = _pair("COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE")
DEPTH_READ = _pair("EARLY_FRAGMENT_TESTS", _DEPTH_READ) | _pair("LATE_FRAGMENT_TESTS", _DEPTH_READ)
DEPTH_WRITE = _pair("EARLY_FRAGMENT_TESTS", _DEPTH_WRITE) | _pair("LATE_FRAGMENT_TESTS", _DEPTH_WRITE)
# A pass that clears depth begins with that clear and ends with the store, which bracket all its other accesses.
DEPTH_CLEAR = _pair(
    "EARLY_FRAGMENT_TESTS", _DEPTH_READ, _DEPTH_WRITE, source=_scope("LATE_FRAGMENT_TESTS", _DEPTH_WRITE)
)
# Of acceleration structures. Rays go by the kind of pipeline, since there are too few bits for each stage to have one.
_TRACING = {"graphics": "ALL_GRAPHICS", "compute": "COMPUTE_SHADER", "ray tracing": "RAY_TRACING_SHADER"}
_TRACED = {kind: _pair(stage, "ACCELERATION_STRUCTURE_READ") for kind, stage in _TRACING.items()}
TRACE_READ = {shader: _TRACED[stage.pipeline] for shader, stage in SHADER_STAGES.items()}
BUILD_INPUT_READ = _pair("ACCELERATION_STRUCTURE_BUILD", "SHADER_READ")
BUILD_READ = _pair("ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_READ")
BUILD_WRITE = _pair("ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_WRITE")
HOST_READ = _pair("HOST", "HOST_READ")
ANY_READ = _pair("ALL_COMMANDS", "MEMORY_READ")
ANY_WRITE = _pair("ALL_COMMANDS", "MEMORY_WRITE")
# Presenting waits on a semaphore, so its barrier holds nothing back.
PRESENT = _pair("NONE", source=_scope("ALL_COMMANDS"))

STORAGE = union(STORAGE_READ) | union(STORAGE_WRITE)
WRITES = COPY_WRITE | BLIT_WRITE | RESOLVE_WRITE | CLEAR_WRITE | union(STORAGE_WRITE)
WRITES |= COLOR_WRITE | DEPTH_WRITE | DEPTH_CLEAR | BUILD_WRITE | ANY_WRITE
# Reads that may skip part of their range, as a draw skips the vertices that it has no use for.
UNSURE = INDIRECT_READ | INDEX_READ | VERTEX_READ | HOST_READ | BUILD_INPUT_READ | BUILD_READ | union(TRACE_READ)

UNDEFINED = LAYOUTS["UNDEFINED"]  # also stands for a buffer's lack of a layout
GENERAL = LAYOUTS["GENERAL"]
READ_ONLY = LAYOUTS["READ_ONLY_OPTIMAL"]
ATTACHMENT = LAYOUTS["ATTACHMENT_OPTIMAL"]
TRANSFER_SRC = LAYOUTS["TRANSFER_SRC_OPTIMAL"]
TRANSFER_DST = LAYOUTS["TRANSFER_DST_OPTIMAL"]
PRESENT_SRC = LAYOUTS["PRESENT_SRC_KHR"]
SAME_LAYOUT = -1

_PRE_RASTER = [
    stage.pipeline_stage for name, stage in SHADER_STAGES.items() if stage.pipeline == "graphics" and name != "fragment"
]
_VERTEX_INPUT = ["INDEX_INPUT", "VERTEX_ATTRIBUTE_INPUT"]
_FRAGMENTS = ["EARLY_FRAGMENT_TESTS", "FRAGMENT_SHADER", "LATE_FRAGMENT_TESTS", "COLOR_ATTACHMENT_OUTPUT"]
_STAGE_GROUPS = {
    "NONE": [],
    "TRANSFER": ["COPY", "BLIT", "RESOLVE", "CLEAR"],
    "ALL_TRANSFER": ["COPY", "BLIT", "RESOLVE", "CLEAR"],
    "VERTEX_INPUT": _VERTEX_INPUT,
    "PRE_RASTERIZATION_SHADERS": _PRE_RASTER,
    "ALL_GRAPHICS": ["ALL_GRAPHICS", "DRAW_INDIRECT", *_VERTEX_INPUT, *_PRE_RASTER, *_FRAGMENTS],
    "ALL_COMMANDS": [name for name in STAGES if name != "HOST"],
}
_ACCESS_GROUPS = {
    "NONE": [],
    "SHADER_READ": ["SHADER_READ", "SHADER_SAMPLED_READ", "SHADER_STORAGE_READ"],
    "SHADER_WRITE": ["SHADER_STORAGE_WRITE"],
    "MEMORY_READ": [name for name in ACCESSES if name.endswith("READ")],
    "MEMORY_WRITE": [name for name in ACCESSES if name.endswith("WRITE")],
}


def pairs(stages: Iterable[str], accesses: Iterable[str], table: list[Scope] = DESTINATIONS) -> int:
    """The pairs that lie within these Vulkan stages and accesses, which may be groups such as ALL_TRANSFER."""

    def mask(kind: str, given: Iterable[str], bits: dict[str, int], groups: dict[str, list[str]]) -> int:
        members = {name: [name] for name in bits} | groups
        return sum({bits[member] for name in given for member in choose(kind, name, members)})

    within = Scope(mask("stage", stages, STAGES, _STAGE_GROUPS), mask("access", accesses, ACCESSES, _ACCESS_GROUPS))
    return sum(
        1 << bit
        for bit, scope in enumerate(table)
        if scope.accesses and not scope.stages & ~within.stages and not scope.accesses & ~within.accesses
    )


@cache
def at_stages(*stages: str) -> int:
    """Every pair of these stages."""
    return pairs(stages, ["MEMORY_READ", "MEMORY_WRITE"])


def scope_of(access: int, table: list[Scope] = DESTINATIONS) -> Scope:
    """The Vulkan masks that cover these pairs."""
    stages = accesses = 0
    for bit, scope in enumerate(table):
        if access >> bit & 1:
            stages |= scope.stages
            accesses |= scope.accesses
    return Scope(stages, accesses)


def names(mask: int, table: dict[str, int]) -> frozenset[str]:
    """The names, from STAGES or ACCESSES, of the bits of a Vulkan mask."""
    return frozenset(name for name, bit in table.items() if mask & bit)


# What each kind of queue can do, and so what its barriers may name.
_ON_TRANSFER = COPY_READ | COPY_WRITE | CLEAR_WRITE | ANY_READ | ANY_WRITE | HOST_READ
_ON_COMPUTE = at_stages("COMPUTE_SHADER", "DRAW_INDIRECT", "RAY_TRACING_SHADER", "ACCELERATION_STRUCTURE_BUILD")
ON_QUEUE = {
    "graphics": (1 << len(SOURCES)) - 1,
    "compute": _ON_TRANSFER | _ON_COMPUTE,
    "transfer": _ON_TRANSFER,
}


def verb(access: int) -> str:
    """How messages say what an access does to a resource."""
    verbs = {
        COLOR_WRITE | DEPTH_WRITE | DEPTH_CLEAR: "drawn to",
        DEPTH_READ: "attached",
        WRITES: "written",
        union(SAMPLED_READ): "sampled",
    }
    return next((word for pairs, word in verbs.items() if access & pairs), "read")
