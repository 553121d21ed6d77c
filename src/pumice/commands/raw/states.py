"""The states that untracked code can ask a resource to be in."""

from __future__ import annotations

import enum
from typing import Any, NamedTuple

from pumice import formats
from pumice.errors import UsageError, shown
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.resource import backing_of, label_of
from pumice.sync import access
from pumice.vulkan.backing import BUFFER_USAGES
from pumice.vulkan.format_support import USAGES as IMAGE_USAGES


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


_UNIFORM = access.union(access.UNIFORM_READ)
_SAMPLED = access.union(access.SAMPLED_READ)
_STORED = access.union(access.STORAGE_READ)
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
_BUFFER_USAGES = BUFFER_USAGES | {"storage": BUFFER_USAGES["storage"] | BUFFER_USAGES["storage_texel"]}
_BUFFER_USAGES["sampled"] = _BUFFER_USAGES["storage"] | BUFFER_USAGES["uniform_texel"]
_meanings: dict[object, tuple[int, int]] = {}


def meaning(state: Any, resource: Buffer | View, role: str, allowed: int) -> tuple[int, int]:
    """The pairs, among those `allowed` on that kind of queue, and the layout of a resource in a state."""
    if not isinstance(state, State) or not state:
        raise TypeError(f"A state is a pumice.State, such as State.COPY_SOURCE, not {shown(state)}.")
    backing = backing_of(resource)
    key = (
        state,
        role,
        allowed,
        backing.usage,
        backing.shape and backing.shape.aspects,
        backing.host_visible,
        backing.span is None,
    )
    return _meanings.get(key) or _meanings.setdefault(key, _work_out(state, resource, role, allowed))


def _work_out(state: State, resource: Buffer | View, role: str, allowed: int) -> tuple[int, int]:
    total = 0
    for one in state:
        pairs = _in_buffer(one, resource) if isinstance(resource, Buffer) else _in_image(one, resource)
        if len(state) > 1 and pairs & (access.WRITES | access.PRESENT):
            raise UsageError(f"{one.name} combines with no other state. Only states that read do.")
        if not pairs & allowed:
            raise UsageError(f"A {role} queue has no use for {one.name}. Hand the resource over with queue=.")
        total |= pairs & allowed
    if isinstance(resource, Buffer):
        return total, access.UNDEFINED
    layouts = {MEANINGS[one].layout for one in state}
    return total, layouts.pop() if len(layouts) == 1 else access.GENERAL


def _in_buffer(state: State, buffer: Buffer) -> int:
    pairs, usage = MEANINGS[state].in_buffer, MEANINGS[state].usage
    if not pairs:
        raise UsageError(f"{label_of(buffer)} is a buffer, and {state.name} is a state of images.")
    if state is State.HOST_READ and not backing_of(buffer).host_visible:
        raise UsageError(f"{label_of(buffer)} is in device memory, so the host can't read it. Use memory='readback'.")
    if not backing_of(buffer).usage & _BUFFER_USAGES[usage]:
        wanted = "storage" if usage == "sampled" else usage
        raise UsageError(f"{label_of(buffer)} has no {wanted!r} usage, which {state.name} needs.")
    return pairs


def _in_image(state: State, view: View) -> int:
    pairs, usage = MEANINGS[state].in_image, MEANINGS[state].usage
    if not pairs:
        raise UsageError(f"{label_of(view)} is an image, and {state.name} is a state of buffers.")
    if usage == "render" and (state is State.RENDER_TARGET) != formats.info(view.format).is_color:
        raise UsageError(f"{label_of(view)} is {view.format}, so it can't be in the state {state.name}.")
    if state is State.PRESENT and backing_of(view).span is not None:
        raise UsageError(f"Only a frame's image can be presented, not {label_of(view)}. Blit it to frame.image.")
    if not backing_of(view).usage & IMAGE_USAGES[usage]:
        raise UsageError(f"{label_of(view)} has no {usage!r} usage, which {state.name} needs.")
    return pairs
