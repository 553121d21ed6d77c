"""The `with gpu.commands()` blocks that are open.

Their lists run when they end. So what a thread submits, writes or reads inside one would overtake the lines above it,
and is refused if that could change a result.
"""

from __future__ import annotations

import cython
from cython import address, pointer
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.sync import table_checks
from cython.cimports.pumice.sync.records import Run, Use
from cython.cimports.pumice.sync.steps import StepList

from pumice.errors import UsageError
from pumice.sync import access as accesses
from pumice.sync.steps import UseRecord
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream


@cython.final
@cython.cclass
class _Earlier(StepList):
    """The uses of a block's finished streams, so that one search covers them all."""

    count: cython.Py_ssize_t
    following: uint64_t  # the serial of the stream after those, which goes if any of them is undone


class OpenLists:
    def __init__(self) -> None:
        self.lists: list[list[CommandStream]] = []
        self.earlier: dict[CommandStream, _Earlier] = {}  # by a block's first stream

    def add(self, streams: list[CommandStream]) -> None:
        streams[0].opened_by = PyThread_get_thread_ident()
        self.lists.append(streams)

    def remove(self, streams: list[CommandStream]) -> None:
        index: cython.Py_ssize_t = len(self.lists) - 1
        while self.lists[index] is not streams:
            index -= 1
        del self.lists[index]
        if self.earlier:
            self.earlier.pop(streams[0], None)

    def check_box(self, action: str, box: Box, access: uint64_t) -> None:
        """Raises unless the host, or the GPU, may make this access now."""
        if box.backing.unavailable is not None:
            raise UsageError(f"{box.backing.label} {box.backing.unavailable}")
        use = cython.declare(Use)
        use.ledger, use.access, use.layout = address(box.backing.ledger), access, 0
        for index in range(box.count_runs() if self.lists else 0):
            run: Run = box.run(index)
            use.begin, use.end = run.begin, run.end
            self._check_use(action, address(use))

    def check_streams(self, streams: list[CommandStream]) -> None:
        if self.lists:
            for stream in streams:
                for index in range(stream.uses.count):
                    self._check_use("submit", stream.uses.at + index)

    def conflict(self, use: pointer[Use], through_tables: cython.bint) -> UseRecord | None:
        """A use in a block of this thread's, which this one must not overtake."""
        for streams in self.lists:
            if streams[0].opened_by == PyThread_get_thread_ident():
                steps: StepList
                for steps in streams if len(streams) == 1 else (self._earlier(streams), streams[-1]):
                    if other := steps.conflict(use) or (through_tables and table_checks.conflict(steps, use)):
                        return other
        return None

    def _earlier(self, streams: list[CommandStream]) -> StepList:
        earlier: _Earlier | None = self.earlier.get(streams[0])
        if earlier is None or earlier.count >= len(streams) or streams[earlier.count].serial != earlier.following:
            earlier = self.earlier[streams[0]] = _Earlier()
            earlier.implied = True
        while earlier.count < len(streams) - 1:
            stream: CommandStream = streams[earlier.count]
            for index in range(stream.uses.count):
                use: pointer[Use] = stream.uses.at + index
                earlier.add(use.ledger, use.begin, use.end, use.access, use.layout, use.kind)
            earlier.count += 1
        earlier.following = streams[-1].serial
        return earlier

    def _check_use(self, action: str, use: pointer[Use]) -> None:
        if (other := self.conflict(use, True)) is not None:
            raise UsageError(
                f"{other.track.describe(other.begin, other.end)} is {accesses.verb(other.access)} by a `with "
                f"gpu.commands()` block that is still open, and this {action} would run before it, against the "
                "order of the lines. Use cmd.write or cmd.read in the block, or move this line out of it."
            )
