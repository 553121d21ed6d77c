"""What a trace is made of. Stages, accesses and layouts have Vulkan's names, without prefix or `_BIT`."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import PurePath


@dataclass(frozen=True, slots=True)
class Resource:
    name: str
    label: str  # how sentences name it
    size: tuple[int, ...]  # (bytes,), or texels
    format: str | None = None
    aspects: tuple[str, ...] = ()  # those that are tracked apart
    mips: int = 0
    layers: int = 0


@dataclass(frozen=True, slots=True)
class Range:
    """Bytes of a buffer, or subresources of an image. As text, it is empty for the whole resource."""

    text: str
    bytes: range | None = None
    aspect: str | None = None
    """One of "color", "depth", "stencil" or "depth and stencil"."""
    mips: range | None = None
    layers: range | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Use:
    """What one command does to one range."""

    resource: str
    range: Range
    state: str
    """Such as "sampled" or "render target"."""
    stage: frozenset[str]
    access: frozenset[str]
    layout: str | None
    lane: int = field(repr=False)
    """A number for the resource, since names may repeat."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Command:
    """A transfer, a dispatch or a whole pass. Those that Pumice adds have the line of the submit that needed them."""

    index: int
    name: str
    file: str | None
    """None if it was recorded before the trace began, or by one of Pumice's threads."""
    line: int | None
    list: str | None
    queue: str
    level: int
    uses: tuple[Use, ...]

    @property
    def place(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}" if self.file else ""

    def __str__(self) -> str:
        return f"{self.name} at {self.place}" if self.file else self.name

    def __repr__(self) -> str:
        return f"<Command {self}, level {self.level}>"


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Barrier:
    """One reason for a barrier call. `before` and `after` are the pair in conflict.

    `before` is None if that use is older than the trace or there was none, and `after` is None for the host. Where
    several commands stand on a side, `all_before` has the latest for each kind of access, and `all_after` all of them.
    """

    resource: str | None
    """None for a user's global barrier."""
    range: Range
    hazard: str
    src_stage: frozenset[str]
    src_access: frozenset[str]
    dst_stage: frozenset[str]
    dst_access: frozenset[str]
    old_layout: str | None
    """None for a buffer."""
    new_layout: str | None
    src_queue: str
    dst_queue: str
    level: int
    before: Command | None
    after: Command | None
    all_before: tuple[Command, ...]
    all_after: tuple[Command, ...]
    subject: str
    """The resource and its range, in words."""
    lane: int | None
    """As in `Use`."""

    @property
    def why(self) -> str:
        """The reason, in a sentence or two."""
        return _why(self)

    def __repr__(self) -> str:
        layouts = f", {self.old_layout} → {self.new_layout}" if self.old_layout != self.new_layout else ""
        src, dst = scope(self.src_stage, self.src_access), scope(self.dst_stage, self.dst_access)
        return f"<Barrier on {self.subject}, {self.hazard}: {src} → {dst}{layouts}>"


@dataclass(frozen=True, slots=True, eq=False)
class Wait:
    """A submit's wait for a semaphore: another queue's, the "swapchain"'s, or an "external" one such as CUDA's."""

    queue: str
    on: str
    value: int | None
    """The number of that queue's submit."""
    level: int
    """The first of the submit that waits."""
    resource: str | None
    before: Command | None
    after: Command | None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Level:
    """One barrier call, and the commands after it, which don't conflict with each other."""

    index: int
    queue: str
    submit: int
    barriers: tuple[Barrier, ...]
    commands: tuple[Command, ...]
    seconds: float | None
    """On the GPU, with its barrier call; None if the queue has no timestamps."""

    def __repr__(self) -> str:
        parts = [count(len(self.barriers), "barrier"), count(len(self.commands), "command"), duration(self.seconds)]
        return f"<Level {self.index} on {self.queue}: {', '.join(filter(None, parts))}>"


@dataclass(frozen=True, slots=True, eq=False)
class Submit:
    """One call of vkQueueSubmit2."""

    device: int
    queue: str
    value: int
    """What it signals on its queue's timeline."""
    barrier_calls: int
    waits: tuple[Wait, ...]
    levels: tuple[Level, ...]


@dataclass
class Report:
    name: str | None
    devices: list[str]
    resources: list[Resource] = field(default_factory=list)
    submits: list[Submit] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    barriers: list[Barrier] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)

    @property
    def summary(self) -> str:
        calls = sum(submit.barrier_calls for submit in self.submits)
        times = [level.seconds for level in self.levels if level.seconds is not None]
        parts = [count(len(self.commands), "command"), count(len(self.submits), "submit")]
        parts.append(f"{count(len(self.barriers), 'barrier')} in {count(calls, 'call')}")
        if times:
            parts.append(f"{duration(sum(times))} on the GPU")
        return ", ".join(parts)


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    decimals = 0 if value >= 100 else 1 if value >= 10 else 2
    return f"{value:.{decimals}f} {unit}"


def scope(stages: frozenset[str], accesses: frozenset[str]) -> str:
    return " / ".join(filter(None, ["|".join(sorted(stages)) or "NONE", "|".join(sorted(accesses))]))


def _why(barrier: Barrier) -> str:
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
