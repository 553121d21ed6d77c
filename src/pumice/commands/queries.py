"""What the GPU measures between two points: time in a list, and time, samples or statistics in a pass."""

from __future__ import annotations

from typing import Any

import cython
from cython import cast, pointer, sizeof
from cython.cimports.libc.stdint import uint16_t, uint32_t
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.query_pools import Queries

from pumice.arguments import Integer
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.submission.retirement import Ticket
from pumice.vulkan.query_pools import COUNTERS, read_queries

OCCLUSION = cython.declare(cython.int, vk.QUERY_TYPE_OCCLUSION)
STATISTICS = cython.declare(cython.int, vk.QUERY_TYPE_PIPELINE_STATISTICS)
TIMESTAMP = cython.declare(cython.int, vk.QUERY_TYPE_TIMESTAMP)
_KINDS = {"occlusion": (OCCLUSION, "occlusionQueryPrecise"), "statistics": (STATISTICS, "pipelineStatisticsQuery")}
_MOST_NAMED = 3  # in a trace


@cython.cclass
class Measurement:
    """What timers and queries have in common."""

    name = cython.declare(str, visibility="readonly")
    noun: str
    kind: cython.int  # a VkQueryType
    recorder: Recorder | None  # until it has ended
    within: PassQueries | None
    receipt: list[Ticket | None]
    earlier: object  # the list's ticket when it ended, which tells of a run without it
    parts: list[Queries]  # a pass that goes on in another stream takes new ones
    entered: cython.bint

    @cython.cfunc
    def _set_up(self, recorder: Recorder, within: PassQueries | None, kind: cython.int, noun: str, name: str) -> None:
        self.recorder, self.within, self.receipt, self.parts = recorder, within, recorder.receipt, []
        self.kind, self.noun, self.name = kind, noun, name

    @cython.cfunc
    def _enter(self) -> None:
        if self.entered or self.recorder is None:
            raise UsageError(f"A {self.noun} is entered once. Call {self.noun}() again for another.")
        if self.within is not None:
            self.within.begin(self)
        else:
            with self.recorder:
                self.recorder.stream.begin_label(self.name)
                self._fence(self.recorder)
                self.recorder.timers += 1
        self.entered = True

    def __exit__(self, *exception: object) -> None:
        if not self.entered or self.recorder is None:
            return
        if self.within is not None:
            self.within.end(self)
        elif self.recorder.streams:  # or the list is closed, and will never run
            with self.recorder:
                self.recorder.stream.end_label()
                self._fence(self.recorder)
                self.recorder.timers -= 1
        self._finish()

    def close(self) -> None:
        """Ends it, as leaving its block does."""
        self.__exit__()

    @property
    def done(self) -> bool:
        """Whether it has run, so that reading it won't wait."""
        ticket = self._ticket()
        return ticket is not None and ticket.done

    def __repr__(self) -> str:
        return f'<{type(self).__name__} "{self.name}">'

    @cython.cfunc
    def _fence(self, recorder: Recorder) -> None:
        self._write(recorder, False)
        recorder.stream.end_step(f'timer "{self.name}"').fence = True

    @cython.cfunc
    def _write(self, recorder: Recorder, ending: cython.bint) -> None:
        """Records where a part begins or ends. A query begins and ends in one place, and each timestamp has its own."""
        if self.kind == TIMESTAMP or not ending:
            self.parts.append(recorder.queue.query_pools.take(self.kind, self.within.views if self.within else 1))
        queries: Queries = self.parts[-1]
        code: uint16_t = ops.TIMESTAMP if self.kind == TIMESTAMP else ops.END_QUERY if ending else ops.BEGIN_QUERY
        detail: uint16_t = self.within is None or self.kind == OCCLUSION
        recorder.stream.keep.append(queries)
        op = cast(pointer[ops.Query], recorder.stream.op(code, detail, sizeof(ops.Query)))
        op.pool, op.first, op.count = queries.pool.value, queries.first, queries.count

    @cython.cfunc
    def _finish(self) -> None:
        self.earlier, self.recorder = self.receipt[0], None

    @cython.cfunc
    def _ticket(self) -> Ticket | None:
        dropped: cython.bint = self.within is not None and not self.within.recorded
        return None if self.recorder is not None or dropped or self.receipt[0] is self.earlier else self.receipt[0]

    @cython.cfunc
    def _read(self, width: uint32_t) -> list[Any]:
        """For each part, `width` numbers for each view."""
        if (ticket := self._ticket()) is None:
            raise UsageError(f'The {self.noun} "{self.name}" has not run. Read it after its list is submitted.')
        ticket.wait()
        found = [read_queries(part.pool, part.first, part.count, width) for part in self.parts]
        if None in found:
            raise UsageError(f'The list of the {self.noun} "{self.name}" is running again. Read it between submits.')
        return found


@cython.final
@cython.cclass
class Timer(Measurement):
    """A `with` block that measures its commands on the GPU. Made by `Commands.timer` and `Pass.timer`.

    Nothing is reordered into or out of a list's timer. A pass's timer leaves the order alone.
    """

    wrap: Integer  # where the ticks start again from 0
    period: cython.double

    def __init__(self, recorder: Recorder, within: PassQueries | None, name: str) -> None:
        recorder.check_queue("compute", "run a timer")
        if not recorder.queue.timestamp_bits:
            raise UnsupportedError(f"This device's {recorder.queue.role} queue has no timestamps.")
        self._set_up(recorder, within, TIMESTAMP, "timer", name)
        self.wrap = cast(object, 1) << recorder.queue.timestamp_bits
        self.period = recorder.context.core_limits.timestampPeriod * 1e-9

    def __enter__(self) -> Timer:
        self._enter()
        return self

    @property
    def seconds(self) -> float:
        """The GPU time of the list's last submit. It waits for that to finish."""
        stamps = self._read(1)
        ticks = sum(map(sum, stamps[1::2])) - sum(map(sum, stamps[::2]))
        return float(ticks % self.wrap * self.period)


@cython.final
@cython.cclass
class Query(Measurement):
    """A `with` block that counts what its draws do on the GPU. Made by `Pass.query`."""

    def __init__(self, recorder: Recorder, within: PassQueries, kind: Any, name: str | None) -> None:
        type, feature = choose("kind", kind, _KINDS)
        if feature not in recorder.context.features:
            raise UnsupportedError(f"A query of {kind} needs {feature}, which this device lacks.")
        self._set_up(recorder, within, type, "query", name or str.__str__(kind))

    def __enter__(self) -> Query:
        self._enter()
        return self

    @property
    def result(self) -> Any:
        """The samples that passed the depth and stencil tests, or a dict of statistics by Vulkan's names.

        It is that of the list's last submit, and waits for that to finish.
        """
        width: uint32_t = len(COUNTERS) if self.kind == STATISTICS else 1
        numbers = [number for part in self._read(width) for number in part]
        totals = [sum(numbers[index::width]) for index in range(width)]
        return dict(zip(COUNTERS, totals, strict=True)) if self.kind == STATISTICS else totals[0]


@cython.final
@cython.cclass
class PassQueries:
    """The measurements of one pass. Where it goes on in another stream, those that are open end and begin again."""

    recorder: Recorder  # until the pass has ended
    stream: CommandStream | None  # that the pass is open in
    views: uint32_t
    active: list[Measurement]
    names: list[str]
    recorded: cython.bint  # the pass has ended, and no exception dropped it

    def __init__(self, recorder: Recorder, views: uint32_t) -> None:
        self.recorder, self.stream, self.views, self.active, self.names = recorder, recorder.stream, views, [], []

    def counts_vertices(self) -> bool:
        return self._is_active(STATISTICS)

    def resume(self, stream: CommandStream) -> None:
        self.stream = stream
        for measurement in self.active:
            cast(Measurement, measurement)._write(self.recorder, False)

    def suspend(self) -> str:
        """Returns how a trace names them."""
        for measurement in self.active:
            cast(Measurement, measurement)._write(self.recorder, True)
        self.stream, more = None, len(self.names) - _MOST_NAMED
        return "".join([f", {name}" for name in self.names[:_MOST_NAMED]]) + f" and {more:,} more" * (more > 0)

    def finish(self, recorded: cython.bint) -> None:
        for measurement in self.active:
            cast(Measurement, measurement)._finish()
        self.recorder, self.stream, self.active, self.recorded = cast(Recorder, None), None, [], recorded

    @cython.cfunc
    def begin(self, measurement: Measurement) -> None:
        if not self._is_open():
            raise UsageError(f"The pass of this {measurement.noun} is not open. Enter it inside the pass's block.")
        self.recorder.context.ensure()
        self.recorder.check_idle()
        if measurement.kind != TIMESTAMP and self._is_active(measurement.kind):
            raise UsageError("A query of this kind is already open. Leave its `with` block first.")
        measurement._write(self.recorder, False)
        self.active.append(measurement)
        self.names.append(f'{measurement.noun} "{measurement.name}"')

    @cython.cfunc
    def end(self, measurement: Measurement) -> None:
        if self._is_open():
            self.recorder.check_idle()
            measurement._write(self.recorder, True)
        self.active.remove(measurement)

    @cython.cfunc
    def _is_open(self) -> cython.bint:
        return self.stream is not None and self.stream is self.recorder.stream

    @cython.cfunc
    def _is_active(self, kind: cython.int) -> cython.bint:
        return kind in [cast(Measurement, measurement).kind for measurement in self.active]
