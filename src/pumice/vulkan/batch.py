"""Encodes a batch. Nearly all of that time is the driver's, so a large one is cut into runs of steps, which several
threads write to a command buffer each. One queue submit takes them in order.
"""

from __future__ import annotations

from typing import Any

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


class BatchEncoder:
    sources: ops.Sources
    crew: Any  # the encoders, for threads without the GIL

    def __init__(self, context: Context) -> None:
        self.context = context
        self.encoders = [Encoder(context) for _ in range(8)]
        for index, encoder in enumerate(self.encoders):
            self.crew[index] = cast(cython.p_void, encoder)

    def __dealloc__(self) -> None:
        free(self.sources.at)

    def encode(
        self,
        planner: Planner,
        queue: Queue,
        buffers: list[Any],
        uniforms: Span | None,
        staging: list[Any],
        times: Handle | None,
    ) -> cython.int:
        """Solves and encodes the loaded plan, adds the command buffers to `buffers`, and counts the barrier calls.

        `uniforms` has room for those of all the lists, `staging` says where each list's staged bytes are, and
        `times`, if given, gets a timestamp before each level.
        """
        plan: pointer[Plan] = address(planner.plan)
        weight: cython.Py_ssize_t = self._locate(planner.lists, uniforms, staging)
        parts: cython.long = team.hire(max(1, min(weight // PART_WEIGHT, plan.entries.count, len(self.encoders))))
        encoder: Encoder
        for part in range(parts):
            commands: CommandBuffer = queue.command_buffer()
            buffers.append(commands)
            encoder = self.encoders[part]
            encoder.plan, encoder.sources, encoder.commands = plan, self.sources.at, commands.handle
            encoder.queries = 0 if times is None else times.value
        encoder = self.encoders[0]
        with cython.nogil:
            planner.solve()
            self._divide(plan, parts, weight)
            if parts == 1:
                encoder.write()
            else:
                team.run(_write_part, self.crew, parts)
        calls: cython.int = 0
        for part in range(parts):
            encoder = self.encoders[part]
            self.context.check(encoder.result, "record a command buffer")
            calls += encoder.barrier_calls
        return calls

    def _locate(self, lists: list[Any], uniforms: Span | None, staging: list[Any]) -> cython.Py_ssize_t:
        """Notes where each list's bytes are. Returns their weight, or 0 if they must stay on the caller's thread."""
        resize(address(self.sources), len(lists))
        place: uint64_t = 0 if uniforms is None else uniforms.offset
        weight: cython.Py_ssize_t = 0
        calls_back: cython.bint = False
        stream: CommandStream
        index: cython.Py_ssize_t
        for index, stream in enumerate(lists):
            source: pointer[ops.Source] = self.sources.at + index
            source.ops, source.label, source.uniform_offset = stream.ops.at, NULL, place
            if stream.label is not None:
                source.label = stream.label
            if stream.staged_size:
                source.staging_buffer, source.staging_offset = staging[index]
            if stream.uniform_size and uniforms is not None:
                stream.place_uniforms(uniforms.block.mapped + place)
                place += stream.uniform_size
            weight += STEP_WEIGHT * stream.steps.count + stream.ops.count
            calls_back |= stream.calls_back
        return 0 if calls_back else weight

    def _divide(self, plan: pointer[Plan], parts: cython.long, weight: cython.Py_ssize_t) -> None:
        """Gives each encoder at least one step, and about an equal weight."""
        place: cython.Py_ssize_t = 0
        given: cython.Py_ssize_t = 0
        for part in range(parts):
            cast(Encoder, self.crew[part]).first = place
            while part < parts - 1 and place < plan.order.count - (parts - 1 - part):
                entry: pointer[Entry] = plan.entries.at + plan.order.at[place]
                given += STEP_WEIGHT + entry.step.ops_end - entry.ops_begin
                place += 1
                if given * parts >= weight * (part + 1):
                    break
            cast(Encoder, self.crew[part]).last = place if part < parts - 1 else plan.order.count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _write_part(crew: cython.p_void, part: cython.long) -> cython.void:
    cast(Encoder, cast(pointer[cython.p_void], crew)[part]).write()
