"""Turns the notes of each submit into records.

The tracker keeps accesses, not commands, which is why it costs nothing to leave a trace off. So the commands on either
side of a barrier are found here, by playing the uses back level by level.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter
from typing import Any

from pumice._flag_table import ACCESSES, LAYOUTS, STAGES
from pumice.sync import access
from pumice.sync.steps import Dependency
from pumice.trace.history import History, Touches
from pumice.trace.ranges import Run, ranges_of, resource_of
from pumice.trace.records import Barrier, Command, Level, Range, Report, Submit, Use, Wait
from pumice.trace.tap import Note

Masks = tuple[frozenset[str], frozenset[str], frozenset[str], frozenset[str]]

_LAYOUT_NAMES = {value: name for name, value in LAYOUTS.items()}
_MASKS = ("src_stages", "src_accesses", "dst_stages", "dst_accesses")
_STATES = {  # the first that a use has any pair of
    "general": access.ANY_READ | access.ANY_WRITE,
    "render target": access.COLOR_READ | access.COLOR_WRITE,
    "depth write": access.DEPTH_WRITE | access.DEPTH_CLEAR,
    "storage write": access.union(access.STORAGE_WRITE),
    "built": access.BUILD_WRITE,
    "copy dest": access.WRITES,
    "depth read": access.DEPTH_READ,
    "sampled": access.union(access.SAMPLED_READ),
    "storage read": access.STORAGE,
    "uniform": access.union(access.UNIFORM_READ),
    "draw input": access.VERTEX_READ | access.INDEX_READ | access.INDIRECT_READ,
    "traced": access.union(access.TRACE_READ),
    "build input": access.BUILD_INPUT_READ | access.BUILD_READ,
    "host read": access.HOST_READ,
    "present": access.PRESENT,
    "copy source": -1,
}
_INDEX = attrgetter("index")


def analyse(name: str | None, devices: list[str], notes: list[Note], resources: dict[int, tuple[Any, ...]]) -> Report:
    analysis = _Analysis(Report(name, devices), resources)
    for note in notes:
        analysis.submit(note)
    return analysis.report


class _Analysis:
    def __init__(self, report: Report, resources: dict[int, tuple[Any, ...]]) -> None:
        self.report = report
        report.resources += [resource_of(serial, *facts) for serial, facts in resources.items()]
        self.lanes = {serial: lane for lane, serial in enumerate(resources)}
        self.histories: dict[int, History] = defaultdict(History)
        self.uses = cache(self._uses)  # a loop makes the same ones again and again

    def submit(self, note: Note) -> None:
        report, first = self.report, len(self.report.levels)
        steps, reasons = _by_level(note.steps), _by_level(note.reasons)
        causes: dict[str, tuple[int, Command, Command]] = {}
        for number in range(note.levels):
            if not steps[number] and not reasons[number]:
                continue
            index = len(report.levels)
            commands = [self._command(step, note.queue) for step in steps[number]]
            touches = _touches(steps[number], commands)
            if note.waits:
                self._find_causes(touches, note.queue, causes)
            barriers = list(self._barriers(note, reasons[number], touches, first))
            barriers += [
                _explicit(step.origin.command, command)
                for step, command in zip(steps[number], commands, strict=True)
                if isinstance(step.origin.command, Dependency)
            ]
            self._remember(reasons[number], touches)
            seconds = note.seconds[number] if number < len(note.seconds) else None
            report.barriers += barriers
            report.levels.append(
                Level(index, note.queue, len(report.submits), tuple(barriers), tuple(commands), seconds)
            )
        waits = tuple(self._waits(note, first, causes))
        report.waits += waits
        levels = tuple(report.levels[first:])
        report.submits.append(Submit(note.device, note.queue, note.value, note.barrier_calls, waits, levels))

    def _command(self, step: Any, queue: str) -> Command:
        report, (name, file, line) = self.report, step.origin
        alike: dict[tuple[int, int, int], list[Run]] = defaultdict(list)
        for serial, begin, end, pairs, layout in dict.fromkeys(step.uses):
            alike[serial, pairs, layout].append((begin, end))
        uses = tuple(use for key, runs in alike.items() for use in self.uses(*key, *runs))
        name = "barrier" if isinstance(name, Dependency) else name
        command = Command(len(report.commands), name, file, line, step.list_name, queue, len(report.levels), uses)
        report.commands.append(command)
        return command

    def _uses(self, serial: int, pairs: int, layout: int, *runs: Run) -> list[Use]:
        lane = self.lanes[serial]
        resource = self.report.resources[lane]
        named = _LAYOUT_NAMES.get(layout) if resource.mips else None
        return [Use(resource.name, part, *_meaning(pairs), named, lane) for part, _ in ranges_of(resource, list(runs))]

    def _barriers(self, note: Note, reasons: list[Any], touches: dict[int, Touches], first: int) -> Iterator[Barrier]:
        alike: dict[tuple[Any, ...], list[Run]] = defaultdict(list)
        for one in reasons:
            masks = tuple(one.masks[name] for name in _MASKS)
            change = (one.old_layout, one.new_layout, one.src_queue, one.dst_queue)
            alike[one.track, one.hazard, masks, change].append((one.begin, one.end))

        level = len(self.report.levels)
        for (serial, hazard, masks, (old, new, *queues)), runs in alike.items():
            src_queue, dst_queue = (note.queues[index] if index < len(note.queues) else "external" for index in queues)
            if serial is None:
                yield _for_staging(self.report.levels[first:], _named(*masks), note.queue, level)
                continue
            lane = self.lanes[serial]
            resource = self.report.resources[lane]
            old, new = (_LAYOUT_NAMES[layout] if resource.mips else None for layout in (old, new))
            if src_queue == dst_queue:
                src_queue = dst_queue = note.queue
            for part, share in ranges_of(resource, runs):
                sides = self._sides(serial, share, hazard, touches.get(serial))
                subject = f"{resource.label} {part}".rstrip()
                facts = (resource.name, part, hazard, *_named(*masks), old, new, src_queue, dst_queue, level)
                yield Barrier(*facts, *sides, subject, lane)

    def _sides(
        self, serial: int, runs: list[Run], hazard: str, touches: Touches | None
    ) -> tuple[Command | None, Command | None, tuple[Command, ...], tuple[Command, ...]]:
        """The pair in conflict, and then all the commands on each side."""
        history = self.histories[serial]

        def earlier(begin: int, end: int) -> list[Command]:
            if hazard in ("read after write", "write after write"):
                return history.writers(begin, end)
            return history.readers(begin, end) or history.writers(begin, end)

        held = [group for run in runs for group in touches.within(*run)] if touches else []
        all_before = _in_order(command for run in runs for command in earlier(*run))
        all_after = _in_order(command for _, _, commands in held for command in commands)
        if not held:
            return max(all_before, key=_INDEX, default=None), None, all_before, all_after
        begin, end, commands = min(held, key=lambda group: group[2][0].index)
        return max(earlier(begin, end), key=_INDEX, default=None), commands[0], all_before, all_after

    def _remember(self, reasons: list[Any], touches: dict[int, Touches]) -> None:
        for reason in reasons:  # a change of layout or owner counts as a write
            if reason.old_layout != reason.new_layout or reason.src_queue != reason.dst_queue:
                for begin, end, commands in touches[reason.track].within(reason.begin, reason.end):
                    self.histories[reason.track].write(begin, end, commands)
        for serial, touch in touches.items():
            for (begin, end, pairs), commands in touch.groups.items():
                if pairs & access.WRITES:
                    self.histories[serial].write(begin, end, commands)
                else:
                    self.histories[serial].read(begin, end, pairs, commands)

    def _find_causes(self, touches: dict[int, Touches], queue: str, causes: dict[str, Any]) -> None:
        """Keeps, for each other queue, its latest command that this submit depends on."""
        for serial, touch in touches.items():
            history = self.histories[serial]
            for (begin, end, pairs), commands in touch.groups.items():
                readers = history.readers(begin, end) if pairs & access.WRITES else []
                for other in history.writers(begin, end) + readers:
                    latest = other.queue not in causes or other.index > causes[other.queue][1].index
                    if other.queue != queue and latest:
                        causes[other.queue] = serial, other, commands[0]

    def _waits(self, note: Note, first: int, causes: dict[str, Any]) -> Iterator[Wait]:
        report = self.report
        for queue, value in note.waits.items():
            serial, before, after = causes.get(queue, (None, None, None))
            name = serial and report.resources[self.lanes[serial]].name
            yield Wait(note.queue, queue, value, first, name, before, after)
        for lane in map(self.lanes.__getitem__, note.gates):
            commands = (command for level in report.levels[first:] for command in level.commands)
            after = next((command for command in commands if any(use.lane == lane for use in command.uses)), None)
            yield Wait(note.queue, "swapchain", None, first, report.resources[lane].name, None, after)
        if note.waits_outside:
            yield Wait(note.queue, "external", None, first, None, None, None)


def _by_level(items: list[Any]) -> dict[int, list[Any]]:
    levels = defaultdict(list)
    for item in items:
        levels[item.level].append(item)
    return levels


def _touches(steps: list[Any], commands: list[Command]) -> dict[int, Touches]:
    groups: dict[int, dict[tuple[int, int, int], list[Command]]] = defaultdict(lambda: defaultdict(list))
    for step, command in zip(steps, commands, strict=True):
        for serial, begin, end, pairs, _ in step.uses:
            groups[serial][begin, end, pairs].append(command)
    return {serial: Touches(group) for serial, group in groups.items()}


def _for_staging(levels: list[Level], masks: Masks, queue: str, level: int) -> Barrier:
    """Shows the host the staging memory that the reads of a submit fill."""
    reads = tuple(command for one in levels for command in one.commands if command.name == "read")
    facts = "staging", Range(""), "read after write", *masks, None, None, queue, queue, level
    return Barrier(*facts, reads[-1] if reads else None, None, reads, (), "staging memory", None)


def _explicit(dependency: Dependency, command: Command) -> Barrier:
    masks, queue = _named(*dependency.src, *dependency.dst), command.queue
    sides = None, command, (), (command,)
    return Barrier(
        None, Range(""), "explicit", *masks, None, None, queue, queue, command.level, *sides, "all memory", None
    )


def _in_order(commands: Iterable[Command]) -> tuple[Command, ...]:
    return tuple(sorted(set(commands), key=_INDEX))


@cache
def _named(src_stages: int, src_accesses: int, dst_stages: int, dst_accesses: int) -> Masks:
    src = access.names(src_stages, STAGES), access.names(src_accesses, ACCESSES)
    return *src, access.names(dst_stages, STAGES), access.names(dst_accesses, ACCESSES)


@cache
def _meaning(pairs: int) -> tuple[str, frozenset[str], frozenset[str]]:
    state = next((name for name, members in _STATES.items() if pairs & members), "general")
    stages, accesses = access.scope_of(pairs)
    return state, access.names(stages, STAGES), access.names(accesses, ACCESSES)
