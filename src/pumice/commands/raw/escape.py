"""The way out to plain Vulkan: transitions, barriers and callbacks that the tracker takes into account.

Each is a fence. The scheduler can't see what untracked code touches, so it moves nothing across one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from pumice.arguments import check_bool, check_sequence
from pumice.commands.raw import scopes
from pumice.commands.raw.states import meaning
from pumice.commands.recorder import Recorder
from pumice.errors import UsageError, choose, shown
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.resource import box_of, check_resource
from pumice.stages import STAGES
from pumice.sync import access
from pumice.sync.steps import Dependency

_OPTIONAL = [(stage.pipeline_stage, stage.feature) for stage in STAGES.values() if stage.feature]
_OPTIONAL.append(("ACCELERATION_STRUCTURE_BUILD", "accelerationStructure"))
_QUERIES = access.TRACE_READ["fragment"] | access.TRACE_READ["compute"]


def transition(recorder: Recorder, given: Any, state: Any, role: Any) -> None:
    resource = _resource(recorder, given)
    role = recorder.role if role is None else role
    receiver = choose("queue", role, recorder.submitter.roles)
    pairs, layout = meaning(state, resource, role, _allowed(recorder, role))
    stream, box = recorder.stream, box_of(resource)
    box.backing.note_untracked_use()
    if receiver is recorder.queue:
        for begin, end in box.runs():
            stream.use(box.backing, begin, end, pairs, layout)
        stream.step("transition", True)
    elif not box.backing.shared:  # a shared one has no owner, and its first use there finds the layout
        for begin, end in box.runs():
            stream.release(box.backing, begin, end, pairs, layout, receiver.index)
        stream.step("transition", True)
        stream.ends_batch = True
        recorder.next_stream()


def raw(recorder: Recorder, callback: Any, uses: Any) -> None:
    if not callable(callback):
        raise TypeError(f"raw takes a function of the VkCommandBuffer, not {shown(callback)}.")
    stream, allowed = recorder.stream, _allowed(recorder, recorder.role)
    taken = defaultdict(list)
    for item in uses.items() if isinstance(uses, Mapping) else check_sequence("uses", uses, 0, 1 << 20):
        given, state = check_sequence("Each of uses", item, 2, 2)
        box = box_of(resource := _resource(recorder, given))
        pairs, layout = meaning(state, resource, recorder.role, allowed)
        for begin, end in box.runs():
            stream.use(box.backing, begin, end, pairs, layout)
            taken[box.backing].append((begin, end))
    for backing, runs in taken.items():
        for (_, end), (begin, last) in pairwise(sorted(runs)):
            if begin < end:
                part = backing.describe(begin, min(end, last))
                raise UsageError(f"{part} is in uses twice. Give it once, with its states joined by |.")
    stream.callback(callback)
    stream.step("raw", True)


def barrier(recorder: Recorder, src: Any, dst: Any, given: Any, layout: Any, by_region: Any) -> None:
    by_region, allowed = check_bool("by_region", by_region), _allowed(recorder, recorder.role)
    before, after = scopes.parse("src", src, recorder.role, allowed), scopes.parse("dst", dst, recorder.role, allowed)
    stream = recorder.stream
    if given is None:
        if layout is not None:
            raise UsageError("A layout belongs to an image. Name it with resource=.")
        stream.barrier(before, after, by_region)
        # By region, it orders only neighbouring fragments, which spares the tracker nothing.
        flushes, shows = (0, 0) if by_region else (scopes.finished(before), scopes.shown_to(after))
        stream.step(Dependency(before, after), True, flushes, shows)
        return

    # The tracker writes this barrier, so that it also waits for the uses that the tracker knows of.
    box = box_of(resource := _resource(recorder, given))
    box.backing.note_untracked_use()
    target = scopes.layout(layout, resource)
    if not box.backing.host_visible:
        allowed &= ~access.HOST_READ
    made = scopes.stand_ins(before, "BOTTOM_OF_PIPE") & allowed
    wanted = scopes.stand_ins(after, "TOP_OF_PIPE") & allowed or access.ANY_READ
    for begin, end in box.runs():
        if made:
            stream.assume(box.backing, begin, end, made)
        stream.use(box.backing, begin, end, wanted, target)
    stream.step("barrier", True)


def _resource(recorder: Recorder, given: Any) -> Buffer | View:
    kind: type[Buffer | View] = Buffer if isinstance(given, Buffer) else View
    return check_resource(recorder.submitter, "resource", given, kind, "a buffer, an image or a view")


def _allowed(recorder: Recorder, role: str) -> int:
    """The pairs that a barrier may name on that kind of queue, with this device's features."""
    features = recorder.context.features
    lacking = access.at_stages(*[stage for stage, needs in _OPTIONAL if needs not in features])
    return access.ON_QUEUE[role] & ~lacking & ~(0 if "rayQuery" in features else _QUERIES)
