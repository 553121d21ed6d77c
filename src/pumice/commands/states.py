"""The states that untracked code can ask a resource to be in."""

from __future__ import annotations

import enum
from typing import NamedTuple

from pumice.sync import access


class State(enum.Flag):
    """What a resource is about to be used for, outside Pumice's sight. States that only read combine with `|`."""

    VERTEX_BUFFER = enum.auto()
    INDEX_BUFFER = enum.auto()
    UNIFORM_BUFFER = enum.auto()
    INDIRECT_ARGUMENT = enum.auto()
    SHADER_RESOURCE = enum.auto()
    """Read by any shader: sampled for an image, and through a storage or texel buffer for a buffer."""
    UNORDERED_ACCESS = enum.auto()
    """Read and written by any shader, as storage."""
    RENDER_TARGET = enum.auto()
    DEPTH_READ = enum.auto()
    DEPTH_WRITE = enum.auto()
    COPY_SOURCE = enum.auto()
    """Read by a copy, a blit or a resolve."""
    COPY_DEST = enum.auto()
    """Written by a copy, a blit, a resolve, a clear or a fill."""
    HOST_READ = enum.auto()
    PRESENT = enum.auto()
    GENERAL = enum.auto()
    """Any access by any command."""


class Meaning(NamedTuple):
    in_buffer: int  # the pairs, or 0 if a buffer can't be in this state
    in_image: int
    layout: int
    usage: str


_UNIFORM, _SAMPLED, _STORED = (
    sum(pairs.values()) for pairs in (access.UNIFORM_READ, access.SAMPLED_READ, access.STORAGE_READ)
)
_SOURCE = access.COPY_READ | access.BLIT_READ | access.RESOLVE_READ
_DESTINATION = access.COPY_WRITE | access.BLIT_WRITE | access.RESOLVE_WRITE | access.CLEAR_WRITE
_ANY = access.ANY_READ | access.ANY_WRITE

MEANINGS = {
    State.VERTEX_BUFFER: Meaning(access.VERTEX_READ, 0, 0, "vertex"),
    State.INDEX_BUFFER: Meaning(access.INDEX_READ, 0, 0, "index"),
    State.UNIFORM_BUFFER: Meaning(_UNIFORM, 0, 0, "uniform"),
    State.INDIRECT_ARGUMENT: Meaning(access.INDIRECT_READ, 0, 0, "indirect"),
    State.SHADER_RESOURCE: Meaning(_SAMPLED | _STORED, _SAMPLED, access.READ_ONLY, "sampled"),
    State.UNORDERED_ACCESS: Meaning(access.STORAGE, access.STORAGE, access.GENERAL, "storage"),
    State.RENDER_TARGET: Meaning(0, access.COLOR_READ | access.COLOR_WRITE, access.ATTACHMENT, "render"),
    State.DEPTH_READ: Meaning(0, access.DEPTH_READ, access.READ_ONLY, "render"),
    State.DEPTH_WRITE: Meaning(0, access.DEPTH_READ | access.DEPTH_WRITE, access.ATTACHMENT, "render"),
    State.COPY_SOURCE: Meaning(access.COPY_READ, _SOURCE, access.TRANSFER_SRC, "transfer"),
    State.COPY_DEST: Meaning(access.COPY_WRITE | access.CLEAR_WRITE, _DESTINATION, access.TRANSFER_DST, "transfer"),
    State.HOST_READ: Meaning(access.HOST_READ, 0, 0, "transfer"),
    State.PRESENT: Meaning(0, access.PRESENT, access.PRESENT_SRC, "transfer"),
    State.GENERAL: Meaning(_ANY, _ANY, access.GENERAL, "transfer"),
}
