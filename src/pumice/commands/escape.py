"""The way out to plain Vulkan: transitions, barriers and callbacks that the tracker takes into account.

Each is a fence. The scheduler can't see what untracked code touches, so it moves nothing across one.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pumice._flag_table import ACCESSES, LAYOUTS, STAGES
from pumice.arguments import flag, several, shown
from pumice.commands.recorder import Recorder
from pumice.commands.states import MEANINGS, State
from pumice.errors import UsageError, choose
from pumice.resources.buffer import USAGES as BUFFER_USAGES
from pumice.resources.buffer import Buffer
from pumice.resources.home import own
from pumice.resources.support import RENDER, SAMPLED
from pumice.resources.support import USAGES as IMAGE_USAGES
from pumice.resources.views import View
from pumice.sync import access
from pumice.sync.steps import Overlaps
from pumice.sync.track import COLOR

_LAYOUT_USAGE = {
    "GENERAL": IMAGE_USAGES["transfer"],
    "TRANSFER_SRC_OPTIMAL": IMAGE_USAGES["transfer"],
    "TRANSFER_DST_OPTIMAL": IMAGE_USAGES["transfer"],
    "SHADER_READ_ONLY_OPTIMAL": SAMPLED,
    "READ_ONLY_OPTIMAL": SAMPLED,
    "ATTACHMENT_OPTIMAL": RENDER,
    "COLOR_ATTACHMENT_OPTIMAL": 0x10,
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL": 0x20,
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL": 0x20,
}


def transition(recorder: Recorder, given: Any, state: Any, role: Any) -> None:
    with recorder:
        resource = _resource(recorder, given)
        receiver = recorder.queue if role is None else choose("queue", role, recorder.home.submitter.roles)
        pairs, layout = _meaning(recorder, resource, state, role or recorder.role)
        stream, handing = recorder.stream, receiver is not recorder.queue
        for begin, end in _runs(resource):
            if not handing:
                stream.use(resource.backing, begin, end, pairs, layout)
            elif not resource.backing.shared:
                stream.release(resource.backing, begin, end, pairs, layout, receiver.index)
        stream.step("transition", True)
        if handing:
            recorder.cut()
            stream.ends_batch = True


def raw(recorder: Recorder, callback: Any, uses: Any) -> None:
    with recorder:
        if not callable(callback):
            raise TypeError(f"raw takes a function of the VkCommandBuffer, not {shown(callback)}.")
        stream = recorder.stream
        overlaps = Overlaps(stream, len(stream.records()))
        for item in uses.items() if isinstance(uses, Mapping) else several("uses", uses, 0, 1 << 20):
            given, state = several("Each of uses", item, 2, 2)
            resource = _resource(recorder, given)
            pairs, layout = _meaning(recorder, resource, state, recorder.role)
            for begin, end in _runs(resource):
                if overlaps.conflict(resource.backing, begin, end, access.ANY_WRITE):
                    raise UsageError(f"{resource.label} is in uses twice. Give it once, with its states joined by |.")
                stream.use(resource.backing, begin, end, pairs, layout)
        stream.callback(callback)
        stream.step("raw", True)


def barrier(recorder: Recorder, src: Any, dst: Any, given: Any, layout: Any, by_region: Any) -> None:
    with recorder:
        by_region = flag("by_region", by_region)
        (before, flushes), (after, shows) = _scope(recorder, "src", src), _scope(recorder, "dst", dst)
        stream = recorder.stream
        if given is None:
            if layout is not None:
                raise UsageError("A layout belongs to an image. Name it with resource=.")
            stream.barrier(before, after, by_region)
            stream.step("barrier", True, flushes, shows)
            return
        resource = _resource(recorder, given)
        # The tracker writes this barrier, so that it also waits for the uses that the tracker knows of.
        made = flushes or access.at_stages(*access.names(before[0], STAGES)) & ~access.WRITES
        wanted = shows or access.at_stages(*access.names(after[0], STAGES)) & ~access.WRITES or access.ANY_READ
        target = _layout(resource, layout)
        for begin, end in _runs(resource):
            stream.assume(resource.backing, begin, end, made & _allowed(recorder, recorder.role))
        stream.step("barrier", True)
        for begin, end in _runs(resource):
            stream.use(resource.backing, begin, end, wanted & _allowed(recorder, recorder.role), target)
        stream.step("barrier", True)


def _resource(recorder: Recorder, given: Any) -> Buffer | View:
    resource: Buffer | View = own(recorder.home, "resource", given, (Buffer, View), "a buffer, an image or a view")
    return resource


def _runs(resource: Buffer | View) -> list[tuple[int, int]]:
    if isinstance(resource, Buffer):
        return [(resource.begin, resource.begin + resource.size)]
    return resource.ranges(resource.aspects)


def _allowed(recorder: Recorder, role: str) -> int:
    """The pairs that a barrier may name on that kind of queue, with this device's features."""
    stages = {"geometryShader": ["geometry"], "tessellationShader": ["tess_control", "tess_evaluation"]}
    lacking = [stage for feature in stages.keys() - recorder.context.features for stage in stages[feature]]
    return access.ON_QUEUE[role] & ~access.at_stages(*(access.SHADER_STAGES[stage] for stage in lacking))


def _meaning(recorder: Recorder, resource: Buffer | View, state: Any, role: str) -> tuple[int, int]:
    """The pairs and the layout of a state."""
    if not isinstance(state, State) or not state:
        raise TypeError(f"A state is a pumice.State, such as State.COPY_SOURCE, not {shown(state)}.")
    total, layouts = 0, set()
    for one in state:
        meaning = MEANINGS[one]
        if isinstance(resource, Buffer):
            pairs, usable = meaning.in_buffer, resource.backing.usage & BUFFER_USAGES.get(meaning.usage, -1)
        else:
            pairs, usable = meaning.in_image, resource.backing.usage & IMAGE_USAGES.get(meaning.usage, 0)
            layouts.add(meaning.layout)
            if meaning.usage == "render" and (one is State.RENDER_TARGET) != (resource.aspects == COLOR):
                pairs = 0
            if one is State.PRESENT and resource.backing.span is not None:
                raise UsageError(
                    f"Only a frame's image can be presented, not {resource.label}. Blit it to frame.image."
                )
        if not pairs:
            raise UsageError(f"{resource!r} can't be in the state {one.name}.")
        if not usable:
            raise UsageError(f"{resource.label} has no {meaning.usage!r} usage, which {one.name} needs.")
        if pairs & access.WRITES and len(state) > 1:
            raise UsageError(f"{one.name} writes, so it combines with no other state.")
        if not pairs & _allowed(recorder, role):
            raise UsageError(f"A {role} queue has no use for {one.name}. Hand the resource over with queue=.")
        total |= pairs & _allowed(recorder, role)
    if len(layouts) > 1 and access.PRESENT_SRC in layouts:
        raise UsageError("PRESENT combines with no other state.")
    return total, access.GENERAL if len(layouts) > 1 else next(iter(layouts), access.UNDEFINED)


def _layout(resource: Buffer | View, layout: Any) -> int:
    if layout is None:
        return access.SAME_LAYOUT
    if isinstance(resource, Buffer):
        raise UsageError(f"{resource.label} is a buffer, which has no layout.")
    name = _bare(layout, "IMAGE_LAYOUT_")
    name = f"{name}_OPTIMAL" if f"{name}_OPTIMAL" in _LAYOUT_USAGE else name
    if not resource.backing.usage & choose("layout", name, _LAYOUT_USAGE):
        raise UsageError(f"{resource!r} has no usage that allows the layout {name}.")
    return LAYOUTS[name]


def _bare(name: Any, prefix: str) -> str:
    if not isinstance(name, str):
        raise TypeError(
            f"Stages, accesses and layouts are Vulkan's names, such as 'COMPUTE_SHADER', not {shown(name)}."
        )
    return name.strip().upper().removeprefix("VK_").removeprefix(prefix).removeprefix("2_").removesuffix("_BIT")


def _scope(recorder: Recorder, parameter: str, given: Any) -> tuple[tuple[int, int], int]:
    """Vulkan's masks for (stages, accesses), and the pairs within them."""

    def names(items: Any, prefix: str) -> list[str]:
        items = items.split("|") if isinstance(items, str) else items or ()
        if not isinstance(items, tuple | list | set | frozenset):
            raise TypeError(f"{parameter} takes (stages, accesses), each a name or several, not {shown(given)}.")
        return [name for item in items if (name := _bare(item, prefix)) != "NONE"]

    first, second = several(parameter, given, 2, 2)
    stages, accesses = names(first, "PIPELINE_STAGE_"), names(second, "ACCESS_")
    stages = ["ALL_TRANSFER" if stage == "TRANSFER" else stage for stage in stages]
    allowed = _allowed(recorder, recorder.role)
    table = access.SOURCES if parameter == "src" else access.DESTINATIONS
    pairs = access.pairs(stages, accesses, table)
    for stage in stages:
        within = access.at_stages(stage)
        if (within and not within & allowed) or (stage == "ALL_GRAPHICS" and recorder.role != "graphics"):
            raise UsageError(f"A {recorder.role} queue of this device has no {stage} stage.")
    for name in accesses:
        host_write = name == "HOST_WRITE" and "HOST" in stages
        if not (access.pairs(stages, [name]) or name.startswith("MEMORY") or host_write):
            raise UsageError(f"{name} is no access of {' or '.join(stages) or 'NONE'}, in {parameter}.")
    return (sum({STAGES[name] for name in stages}), sum({ACCESSES[name] for name in accesses})), pairs & allowed
