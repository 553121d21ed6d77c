"""Puts the builds of acceleration structures into a batch. Two things about them are known only at submit.

A build in a list is a stream of its own, which only stands for it. Each submit records it anew, with scratch memory
that the submission holds, and with the uses of each TLAS that by then holds the BLAS. Those become *stale*, and a build
of a stale TLAS goes in front of the next stream that traces it.
"""

from __future__ import annotations

import threading

import cython
from cython import cast, pointer
from cython.cimports.cpython.weakref import PyWeakref_NewRef
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.submission.implicit import implicit_stream
from cython.cimports.pumice.sync.records import Use
from cython.cimports.pumice.vulkan.acceleration import Structure, copy_instances, new_scratch, record_build

from pumice.errors import UnsupportedError
from pumice.submission.submitter import Submitter
from pumice.sync import access
from pumice.sync.steps import Command
from pumice.vulkan.allocator import Allocator
from pumice.vulkan.backing import Backing
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream

INPUT_READ = cython.declare(uint64_t, access.BUILD_INPUT_READ)
TRACE_READ = cython.declare(uint64_t, access.union(access.TRACE_READ))


class Builds:
    """The submitter calls it under its lock. A failure can leave a TLAS stale for nothing, which costs only a build."""

    built: set[object]  # each TLAS that is up to date at the end of the batch
    scratch: dict[object, Backing]  # builds of one structure follow each other, so they share theirs

    def __init__(self, allocator: Allocator) -> None:
        self.allocator, self.built, self.scratch, self.compacting = allocator, set(), {}, threading.RLock()
        self.recorded: list[tuple[CommandStream, int]] = []  # the batch's builds, with the result of `record_build`

    def expand(self, streams: list[CommandStream]) -> list[CommandStream]:
        expanded: list[CommandStream] = []
        try:
            for stream in streams:
                if stream.build is not None:
                    expanded.append(self._build(stream, stream.build[0], stream.build[1], stream.commands[0]))
                    continue
                for index in range(stream.uses.count):
                    use: pointer[Use] = stream.uses.at + index
                    if use.access & TRACE_READ and self._is_stale(top := cast(Backing, use.ledger.track)):
                        expanded.append(self._build(stream, top, False, f"update {top.label}"))
                expanded.append(stream)
        finally:
            self.scratch.clear()
        return expanded

    def commit(self) -> None:
        while self.built:
            cast(Structure, self.built.pop()).stale = False

    def unload(self) -> None:
        """Forgets the batch, whether or not it was committed, and drops the uses that only planning needed.

        With those, each frame's build would hold the TLASes that the last one's did, for as long as frames overlap.
        """
        self.built.clear()
        stream: CommandStream
        while self.recorded:
            stream, real_uses = self.recorded.pop()
            stream.cut(real_uses, stream.ops.count)

    def _is_stale(self, backing: Backing) -> cython.bint:
        # A user's barrier can name this access for any resource.
        structure: Structure | None = cast(Structure, backing.structure)
        return structure is not None and structure.stale and structure not in self.built

    def _build(self, place: CommandStream, target: Backing, refit: cython.bint, command: Command) -> CommandStream:
        stream: CommandStream = implicit_stream(place.queue)
        stream.name, stream.label = place.name, place.label
        structure: Structure = cast(Structure, target.structure)
        if (scratch := self.scratch.get((target, refit))) is None:
            scratch = self.scratch[target, refit] = new_scratch(self.allocator, structure, refit)
        self.recorded.append((stream, record_build(stream, target, refit, scratch, command)))
        if structure.is_top:
            self.built.add(structure)
        elif structure.holders:
            for holder in list(structure.holders):
                if (top := holder()) is not None:
                    self.built.discard(cast(Backing, top).structure)
        return stream


def builds_of(submitter: Submitter) -> Builds:
    """Raises unless the device has acceleration structures."""
    submitter.context.ensure()
    if submitter.builds is None:
        if "accelerationStructure" not in submitter.context.features:
            reason = "this device lacks" if submitter.context.instance.rays else "Device(rays=False) has left off"
            raise UnsupportedError(f"An acceleration structure needs accelerationStructure, which {reason}.")
        with submitter.lock:
            submitter.builds = submitter.builds or Builds(submitter.allocator)
    builds: Builds = cast(Builds, submitter.builds)
    return builds


def build_now(
    submitter: Submitter, target: Backing, packed: Backing | None, before: list[CommandStream], sources: list[Box]
) -> None:
    """A first build counts as submitted, and waits with the pending writes. So those of a scene share one call.

    A TLAS's instances are copied from `packed`, and then go through `before`. `sources` are the ranges of the user's
    buffers that are read.
    """
    structure: Structure = cast(Structure, target.structure)
    scratch: Backing = new_scratch(submitter.allocator, structure, False)
    command = f"build {target.label}" if submitter.observers else "build"  # only a trace shows it
    box: Box
    submitter.lock.acquire()
    try:
        submitter.check_not_busy()
        while claimed := [box.backing for box in sources if box.backing.is_claimed_elsewhere()]:
            submitter.wait_for_claim(claimed[0])
        for box in sources:
            submitter.open_lists.check_box("build", box, INPUT_READ)
            if box.backing.ledger.host_visible:
                submitter.pending.mappable.add(box.backing)
        for byte, member in enumerate(structure.members):
            if (holders := cast(Structure, cast(Backing, member).structure).holders) is not None:
                holders[PyWeakref_NewRef(target, holders.pop)] = byte
        stream: CommandStream = submitter.pending.stream_for(structure.inputs[0])
        steps: cython.Py_ssize_t = stream.steps.count
        try:
            if packed is not None:
                copy_instances(stream, packed, structure)
            submitter.pending.extend(before)
            record_build(stream, target, False, scratch, command)
        except BaseException:
            stream.truncate(steps)
            raise
        submitter.pending.size += scratch.ledger.length // 8  # device memory is less scarce than staging
    finally:
        submitter.lock.release()
    if submitter.pending.is_due(submitter.piece):
        submitter.flush()
