"""A trace as text: each level, its barriers with two lines each, and then its commands."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator

from pumice.trace.records import Barrier, Command, Level, Report, Submit, count, duration, scope

HEADINGS = ("level", "GPU time", "barrier on", "hazard", "", "command", "line", "layout", "stages / accesses")
MOST_ALIKE = 3  # more barriers than this that differ only in their resource are given once
MOST_NAMED = 4  # of a level's commands

Row = tuple[str, ...] | str  # cells, or a line of its own


def table(report: Report) -> str:
    rows: list[Row] = [HEADINGS] if report.submits else []
    for submit in report.submits:
        rows += ["", *_heading(report, submit)]
        for level in submit.levels:
            rows += _level(level)
    cells = [[_plain(cell) for cell in row] if isinstance(row, tuple) else _plain(row) for row in rows]
    full = [row for row in cells if isinstance(row, list) and len(row) == len(HEADINGS)]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    lines = [row if isinstance(row, str) else "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    name = f' "{report.name}"' if report.name else ""
    title = f"Trace{name} of {', '.join(report.devices) or 'no device'}"
    head = f"{_plain(title)}\n{report.summary}"
    return "\n".join([head, "", *lines]) if lines else head


def _heading(report: Report, submit: Submit) -> Iterator[str]:
    device = f"device {submit.device}, " if len(report.devices) > 1 else ""
    yield f"{device}{submit.queue} submit {submit.value}"
    for wait in submit.waits:
        target = f"the {wait.on} semaphore" if wait.value is None else f"{wait.on} submit {wait.value}"
        cause = f": {wait.after} uses {wait.resource}" if wait.after else ""
        earlier = f" after {wait.before}" if wait.before else ""
        yield f"  waits for {target}{cause}{earlier}"


def _level(level: Level) -> list[Row]:
    alike: dict[tuple[str, tuple[str, ...], tuple[str, ...]], list[Barrier]] = defaultdict(list)
    for barrier in level.barriers:
        alike[barrier.hazard, *_sides(barrier)].append(barrier)
    rows: list[tuple[str, ...]] = []
    for (_, src, dst), barriers in alike.items():
        folded = len(barriers) > MOST_ALIKE
        for barrier in barriers[:1] if folded else barriers:
            moves = f"{barrier.src_queue} → {barrier.dst_queue}" if barrier.src_queue != barrier.dst_queue else ""
            rows.append((barrier.subject, barrier.hazard, "from", *src))
            rows.append((f"and {len(barriers) - 1:,} more" if folded else "", moves, "to", *dst))
    runs = Counter(map(str, level.commands))
    named = [f"{number:,} × {name}" if number > 1 else name for name, number in runs.most_common(MOST_NAMED)]
    if len(runs) > MOST_NAMED:
        named.append(count(len(runs) - MOST_NAMED, "other"))
    if named:
        rows.append((f"runs {', '.join(named)}",))
    lead = (str(level.index), duration(level.seconds))
    return [("", "", *row) if number else (*lead, *row) for number, row in enumerate(rows)]


def _sides(barrier: Barrier) -> tuple[tuple[str, ...], tuple[str, ...]]:
    def side(command: Command | None, otherwise: str, layout: str | None, masks: str) -> tuple[str, ...]:
        name, place = (command.name, command.place) if command else (otherwise, "")
        return name, place, (layout or "").removesuffix("_OPTIMAL"), masks

    unseen = "(before the trace)" if barrier.hazard.endswith(("write", "read")) else ""
    return (
        side(barrier.before, unseen, barrier.old_layout, scope(barrier.src_stage, barrier.src_access)),
        side(barrier.after, "(the host)", barrier.new_layout, scope(barrier.dst_stage, barrier.dst_access)),
    )


def _plain(text: str) -> str:
    """A name must not break its row, or steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
