"""Says in words why a barrier is there."""

from __future__ import annotations

from pumice.trace.records import Barrier, Command, Range


def why(barrier: Barrier) -> str:
    if barrier.hazard == "explicit":
        return f"The program asked for this barrier, with {_named(barrier.after)}."
    if barrier.hazard == "ownership transfer":
        return _ownership(barrier) + _layouts(barrier)
    if barrier.after is None:
        return f"{_earlier(barrier, 'wrote')}, and the host may read it once the submit has finished."
    if barrier.after.name == "barrier":
        return f"The program asked for a barrier on {barrier.subject}, with {_named(barrier.after)}.{_layouts(barrier)}"

    later, writes = _named(barrier.after), _writes(barrier.after, barrier)
    if barrier.hazard == "layout change":
        sentence = f"{later} needs {barrier.subject} in another layout, and no earlier use on this queue is in its way."
    elif barrier.hazard == "write after read":
        change = "writes it" if writes else "needs another layout, and that change is a write"
        sentence = f"{_earlier(barrier, 'read')}. {later} {change}, so it waits for that read to finish."
    elif barrier.before and not _writes(barrier.before, barrier):
        sentence = (
            f"{_earlier(barrier, 'changed the layout or owner of')}, which counts as a write and was made visible only "
            f"to that use. {later} uses it in another way."
        )
    elif writes:
        sentence = f"{_earlier(barrier, 'wrote')}. {later} writes it too, so the first write must land before it."
    else:
        sentence = f"{_earlier(barrier, 'wrote')}. {later} reads it, so the write must finish and become visible."
    if barrier.before and barrier.before.queue != barrier.after.queue:
        sentence += f" The use before it was on the {barrier.before.queue} queue, and a semaphore orders the two."
    return sentence + _layouts(barrier)


def _named(command: Command | None) -> str:
    return f"`{command}`"


def _earlier(barrier: Barrier, verb: str) -> str:
    return f"{_named(barrier.before) if barrier.before else 'A command before this trace'} {verb} {barrier.subject}"


def _writes(command: Command, barrier: Barrier) -> bool:
    """Whether it writes the barrier's own part of the resource."""
    uses = [use for use in command.uses if use.lane == barrier.lane and _overlap(use.range, barrier.range)]
    return any(name.endswith("WRITE") for use in uses for name in use.access)


def _overlap(first: Range, second: Range) -> bool:
    if {first.aspect, second.aspect} == {"depth", "stencil"}:
        return False
    axes = (first.bytes, second.bytes), (first.mips, second.mips), (first.layers, second.layers)
    return all(max(a.start, b.start) < min(a.stop, b.stop) for a, b in axes if a and b)


def _ownership(barrier: Barrier) -> str:
    src, dst = (f"the {queue} queue" for queue in (barrier.src_queue, barrier.dst_queue))
    half = "release" if barrier.after and barrier.after.queue == barrier.src_queue else "acquire"
    return f"{barrier.subject} moves from {src} to {dst} and keeps its contents. This is the {half}."


def _layouts(barrier: Barrier) -> str:
    if barrier.old_layout == barrier.new_layout:
        return ""
    if barrier.old_layout == "UNDEFINED":
        return f" The old contents don't matter, so its layout goes from UNDEFINED to {barrier.new_layout}."
    return f" Its layout goes from {barrier.old_layout} to {barrier.new_layout}."
