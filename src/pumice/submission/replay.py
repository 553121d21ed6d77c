"""Runs lists that are submitted again without planning or encoding them again.

The unchanged streams that follow each other in a batch are encoded once, into a command buffer that is kept. A *replay*
then stands for them: a stream of one step that runs that buffer, with the uses of `sync/summary.py`. It is surveyed
and tracked like any other, so it is right whatever came before it.

A replay has its own uniforms, staged bytes and descriptor sets. It is dropped when any of its streams dies or grows.
A table's set has a few versions, and a command buffer names one, so there is an encoding for each.
"""

from __future__ import annotations

from typing import Protocol

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.ref import PyObject
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.submission.staging import count_staged, count_uniforms, store_all
from cython.cimports.pumice.sync import summary, table_checks
from cython.cimports.pumice.sync.records import PLAIN
from cython.cimports.pumice.vulkan import ops
from cython.cimports.pumice.vulkan.batch import weigh
from cython.cimports.pumice.vulkan.queue import CommandBuffer
from cython.cimports.pumice.vulkan.structs import MOST_SETS, STAGED_ALIGNMENT
from cython.cimports.pumice.vulkan.table_set import TableSet

from pumice.sync.planner import Planner
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.batch import BatchEncoder
from pumice.vulkan.command_stream import CommandStream
from pumice.vulkan.memory import Span
from pumice.vulkan.queue import Queue

MOST_REPLAYS = cython.declare(cython.Py_ssize_t, 4)  # of one stream, among different neighbours
MOST_ENCODINGS = cython.declare(cython.Py_ssize_t, 8)  # of one replay
MOST_STAGED = cython.declare(uint64_t, 1 << 20)  # more is copied at each submit, through the budget


class ReplayEncoder(Protocol):
    """The `Submitter`, which is in a module above this one. It calls `Replay.encode`."""

    def encode_replay(self, replay: Replay, streams: list[CommandStream]) -> CommandStream: ...


@cython.no_gc
@cython.final
@cython.cclass
class Lease:
    """A stream's share in a replay, which ends when any of its streams lets go."""

    owner: Replays | None
    key: object

    def __dealloc__(self) -> None:
        if self.owner is not None and self.owner.kept is not None and self.key in self.owner.kept:
            self.owner.sets -= cast(Replay, self.owner.kept.pop(self.key)).sets


class Replays:
    sets: int  # how many VkDescriptorSets they hold
    least_weight: int  # less is planned anew, which costs no more, and lets it share barriers with other work

    def __init__(self, allocator: Allocator, queues: list[Queue]) -> None:
        self.allocator, self.queues, self.least_weight = allocator, queues, 3000
        self.kept: dict[object, Replay] = {}  # by what they stand for

    def substitute(self, batch: list[CommandStream], encoder: ReplayEncoder) -> list[CommandStream]:
        """The batch with replays in place of what they stand for."""
        result: list[CommandStream] = []
        run: list[CommandStream] = []
        for stream in batch:
            unchanged: cython.bint = stream.submitted_steps == stream.steps.count
            if not unchanged:
                stream.leases = None
            if unchanged and not stream.calls_back and not stream.ends_batch and stream.build is None:
                run.append(stream)
            else:
                result += self._substitute_run(run, encoder)
                result.append(stream)
                run = []
        run = self._substitute_run(run, encoder)
        return result + run if result else run

    def _substitute_run(self, run: list[CommandStream], encoder: ReplayEncoder) -> list[CommandStream]:
        replay: Replay | None = self._find(run)
        if replay is None:
            return run
        versions = tuple([cast(TableSet, table).newest(self.queues) for table in replay.tables])
        found: CommandStream | None = replay.encodings.get(versions)
        if found is None and replay.make_room() and not (replay.aliased and table_checks.has_aliases(replay.aliased)):
            others: cython.Py_ssize_t = self.sets - replay.sets
            found = encoder.encode_replay(replay, run)
            found.table_sets, found.table_versions = replay.tables, versions
            if found is replay.aliased:
                return run
            if others + replay.sets > MOST_SETS:  # equal sets are one, so only now is their number known
                replay.refuse()
            else:
                replay.encodings[versions] = found
            self.sets = others + replay.sets
        return run if found is None or table_checks.has_aliases(found) else [found]

    def is_worthwhile(self, streams: list[CommandStream]) -> cython.bint:
        weight: cython.Py_ssize_t = 0
        for stream in streams:
            weight += weigh(stream)
        return bool(weight >= self.least_weight)

    def _find(self, run: list[CommandStream]) -> Replay | None:
        if not run or not self.is_worthwhile(run):
            return None
        key = _key(run)
        replay: Replay | None = self.kept.get(key)
        if replay is None and self._can_replay(run):
            replay = Replay(self.allocator, run)
            for stream in run:
                lease: Lease = Lease.__new__(Lease)
                lease.owner, lease.key = self, key
                stream.leases = [*(stream.leases or ()), lease]
            self.kept[key] = replay
        return replay

    def _can_replay(self, run: list[CommandStream]) -> cython.bint:
        """Lists whose neighbours keep changing get no more, so they cost what planning does."""
        for stream in run:
            if stream.claims is not None or not summary.can_summarize(stream):
                return False
            if stream.leases:
                ended = [lease for lease in stream.leases if cast(Lease, lease).key not in self.kept]
                for lease in ended:
                    cast(Lease, lease).owner = None  # its key may be used again
                    stream.leases.remove(lease)
                if len(stream.leases) >= MOST_REPLAYS:
                    return False
        return bool(count_staged(run) <= MOST_STAGED)


def are_sound(streams: list[CommandStream]) -> cython.bint:
    """Another thread may have changed a table since the replays among them were chosen."""
    for stream in streams:
        if stream.table_versions is not None and stream.table_sets is not None:
            for index in range(len(stream.table_versions)):
                if not cast(TableSet, stream.table_sets[index]).is_newest(stream.table_versions[index]):
                    return False
            if table_checks.has_aliases(stream):
                return False
    return True


class Replay:
    """It must not hold its streams, whose end is its own."""

    uniforms: Span | None
    staged: Span | None
    sets: int
    refused: bool
    aliased: CommandStream | None  # a summary that was not encoded, since it would have lacked barriers

    def __init__(self, allocator: Allocator, run: list[CommandStream]) -> None:
        self.encodings: dict[tuple[object, ...], CommandStream] = {}  # by the versions of its tables
        self.tables: list[TableSet] = []
        if size := count_uniforms(run):
            self.uniforms = allocator.buffer_span(size, "upload", "replay")
        if size := count_staged(run):
            self.staged = store_all(allocator.buffer_span(size + STAGED_ALIGNMENT, "upload", "replay"), run)
        for stream in run:
            used = set()  # a table whose commands were undone may be gone
            for index in range(stream.table_uses.count):
                used.add(cast(object, stream.uses.at[stream.table_uses.at[index]].ledger.track))
            self.tables += [table for table in stream.table_sets or () if cast(TableSet, table).state in used]
        self.tables = list(dict.fromkeys(self.tables))

    def make_room(self) -> cython.bint:
        """Drops the encodings for versions that their tables have dropped. Tells whether another fits."""
        for versions in list(self.encodings):
            for index in range(len(versions)):
                if versions[index] not in cast(TableSet, self.tables[index]).versions:
                    self.encodings.pop(versions, None)
        return bool(len(self.encodings) < MOST_ENCODINGS and not self.refused)

    def refuse(self) -> None:
        """Its streams are planned anew from now on."""
        self.refused, self.sets, self.encodings, self.uniforms, self.staged = True, 0, {}, None, None

    def encode(
        self, run: list[CommandStream], descriptors: list[object], planner: Planner, encoder: BatchEncoder
    ) -> CommandStream:
        """The streams' descriptor sets have been written."""
        queue: Queue = run[0].queue
        replay, commands = CommandStream(run[0].context, queue), CommandBuffer(run[0].context, queue.family, True)
        replay.keep += [commands, self.uniforms, self.staged, descriptors]
        planner.load_alone(cast(list, run), queue.index, queue.allowed)
        is_fence: cython.bint = _hold(replay, run, planner.plan.serial)
        summary.add_entry(address(planner.plan), replay)
        op = cast(pointer[ops.Execute], replay.op(ops.EXECUTE, 0, sizeof(ops.Execute)))
        replay.end_step("replay").fence = is_fence
        entered: cython.Py_ssize_t = replay.uses.count
        summary.add_exit(address(planner.plan), replay)
        if replay.uses.count > entered:
            replay.end_step("replay")

        if table_checks.has_aliases(replay):
            self.aliased = replay
            return replay

        summary.reset_cells(address(planner.plan))
        run[0].context.check(commands.begin(), "record a command buffer")
        encoder.prepare(planner, queue, [commands], self.uniforms, self.staged, None)
        encoder.encode(planner)
        op.commands, op.barrier_calls = cast(pointer[PyObject], commands), encoder.finish()
        self.sets = len(descriptors)
        return replay


@cython.cfunc
def _key(run: list[CommandStream]) -> bytes:
    """Each of the streams looks it up, and unlike a tuple, bytes are hashed once."""
    key: bytes = PyBytes_FromStringAndSize(NULL, 2 * len(run) * sizeof(uint64_t))
    words = cast(pointer[uint64_t], cast(cython.p_char, key))
    for index in range(len(run)):
        words[2 * index], words[2 * index + 1] = run[index].serial, run[index].steps.count
    return key


@cython.cfunc
def _hold(replay: CommandStream, run: list[CommandStream], plan: uint64_t) -> cython.bint:
    """Takes hold of all that the streams do, since a submission holds only the replay. Tells of any fence."""
    is_fence: cython.bint = False
    replay.implied = replay.calls_back = True
    for stream in run:
        replay.keep += stream.keep
        replay.keep += stream.sets
        for index in range(stream.steps.count):
            is_fence |= stream.steps.at[index].fence
        for index in range(stream.uses.count):
            if stream.uses.at[index].ledger.plan_serial != plan:
                replay.add(stream.uses.at[index].ledger, 0, 0, 0, 0, PLAIN)
    return is_fence
