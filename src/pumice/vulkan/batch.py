"""Encodes a batch. Nearly all of that time is the driver's, so a large one is cut into runs of steps, which several
threads write to a command buffer each. One queue submit takes them in order.
"""

from __future__ import annotations

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.pumice.sync.records import Entry, Plan
from cython.cimports.pumice.sync.support import resize
from cython.cimports.pumice.vulkan import ops, team
from cython.cimports.pumice.vulkan.command_stream import CommandStream
from cython.cimports.pumice.vulkan.encoder import Encoder
from cython.cimports.pumice.vulkan.queue import CommandBuffer

from pumice.sync.planner import Planner
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.memory import Span
from pumice.vulkan.queue import Queue

# Weights are roughly nanoseconds in the driver: so many for a step, and one for each byte of its ops.
STEP_WEIGHT = cython.declare(cython.Py_ssize_t, 400)
PART_WEIGHT = cython.declare(cython.Py_ssize_t, 100_000)
# On NVIDIA's driver, a transfer between images takes so much longer when several threads record them.
CONTENTION = cython.declare(cython.Py_ssize_t, 8000)
LIGHT = cython.declare(cython.Py_ssize_t, 5_000)
FEW_CELLS = cython.declare(cython.Py_ssize_t, 256)


class BatchEncoder:
    sources: ops.Sources
    workers: pointer[cython.p_void]  # the encoders, for threads without the GIL
    plan: pointer[Plan]
    weight: int
    contention: int  # what threads would add to that
    calls_back: bool  # so it must stay on the caller's thread
    parts: int

    def __init__(self, context: Context) -> None:
        self.context = context
        self.encoders = [Encoder(context) for _ in range(8)]
        for index, encoder in enumerate(self.encoders):
            self.workers[index] = cast(cython.p_void, encoder)

    def __dealloc__(self) -> None:
        free(self.sources.at)

    def prepare(
        self,
        planner: Planner,
        queue: Queue,
        buffers: list[CommandBuffer],
        uniforms: Span | None,
        staged: Span | None,
        times: Handle | None,
    ) -> None:
        """Gets ready for the loaded plan, and adds command buffers for it to `buffers` if that is empty.

        `uniforms` has room for those of all the lists, `staged` holds their staged bytes one after another, and
        `times`, if given, gets a timestamp before each level.
        """
        self.plan = address(planner.plan)
        self.weight = self._locate(cast(list, planner.lists), uniforms, staged)
        shareable: cython.Py_ssize_t = 0 if self.calls_back else self.weight - self.contention
        wanted = len(buffers) or min(shareable // PART_WEIGHT, self.plan.entries.count, len(self.encoders))
        self.parts = team.hire(max(1, wanted))
        part: cython.Py_ssize_t
        for part in range(self.parts):
            if part == len(buffers):
                buffers.append(queue.command_buffer())
            commands: CommandBuffer = buffers[part]
            encoder: Encoder = self.encoders[part]
            encoder.plan, encoder.sources, encoder.commands = self.plan, self.sources.at, commands.handle
            encoder.queries, encoder.queue, encoder.batch = 0 if times is None else times.value, queue, buffers

    def encode(self, planner: Planner) -> None:
        """Solves the plan, and writes it. Giving up the GIL would be much of a small batch's time."""
        if self.weight < LIGHT and self.plan.cells.count < FEW_CELLS and not self.plan.has_tables:
            self._encode(planner)
        else:
            with cython.nogil:
                self._encode(planner)

    def _encode(self, planner: Planner) -> cython.int:
        planner.solve()
        self._divide(self.plan, self.parts, self.weight)
        if self.parts == 1:  # a raw callback can raise only on the caller's thread
            return cast(Encoder, self.workers[0]).write()
        team.run(_write_part, self.workers, self.parts)
        return 0

    def finish(self) -> cython.int:
        """Raises if the driver failed, or else counts the barrier calls."""
        calls: cython.int = 0
        for part in range(self.parts):
            encoder: Encoder = self.encoders[part]
            self.context.check(encoder.result, "record a command buffer")
            calls += encoder.barrier_calls
            encoder.batch = None
        return calls

    def _locate(self, lists: list[CommandStream], uniforms: Span | None, staged: Span | None) -> cython.Py_ssize_t:
        """Notes where each list's bytes are. Returns their weight."""
        resize(address(self.sources), len(lists))
        place: uint64_t = 0 if uniforms is None else uniforms.offset
        staged_place: uint64_t = 0 if staged is None else staged.offset + staged.padding()
        weight: cython.Py_ssize_t = 0
        self.contention, self.calls_back = 0, False
        stream: CommandStream
        index: cython.Py_ssize_t
        for index, stream in enumerate(lists):
            source: pointer[ops.Source] = self.sources.at + index
            source.ops, source.label, source.uniform_offset = stream.ops.at, NULL, place
            if stream.label is not None:
                source.label = stream.label
            if stream.staged_size and staged is not None:
                source.staging_buffer, source.staging_offset = staged.block.buffer.value, staged_place
                staged_place += stream.staged_size
            if stream.uniform_size and uniforms is not None:
                stream.place_uniforms(uniforms.block.mapped + place)
                place += stream.uniform_size
            weight += weigh(stream)
            self.contention += CONTENTION * stream.image_transfers
            self.calls_back |= stream.calls_back
        return weight

    def _divide(self, plan: pointer[Plan], parts: cython.long, weight: cython.Py_ssize_t) -> None:
        """Gives each encoder at least one step, and about an equal weight."""
        place: cython.Py_ssize_t = 0
        given: cython.Py_ssize_t = 0
        for part in range(parts):
            cast(Encoder, self.workers[part]).first = place
            while part < parts - 1 and place < plan.order.count - (parts - 1 - part):
                entry: pointer[Entry] = plan.entries.at + plan.order.at[place]
                given += STEP_WEIGHT + entry.step.weight + entry.step.ops_end - entry.ops_begin
                place += 1
                if given * parts >= weight * (part + 1):
                    break
            cast(Encoder, self.workers[part]).last = place if part < parts - 1 else plan.order.count


def weigh(stream: CommandStream) -> cython.Py_ssize_t:
    return STEP_WEIGHT * stream.steps.count + stream.weight + stream.ops.count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _write_part(workers: cython.p_void, part: cython.long) -> cython.void:
    cast(Encoder, cast(pointer[cython.p_void], workers)[part]).write()
