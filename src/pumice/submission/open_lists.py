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

from pumice.errors import UsageError
from pumice.sync import access as accesses
from pumice.sync.steps import UseRecord
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream


class OpenLists:
    def __init__(self) -> None:
        self.lists: list[list[CommandStream]] = []

    def add(self, streams: list[CommandStream]) -> None:
        streams[0].opened_by = PyThread_get_thread_ident()
        self.lists.append(streams)

    def remove(self, streams: list[CommandStream]) -> None:
        index: cython.Py_ssize_t = len(self.lists) - 1
        while self.lists[index] is not streams:
            index -= 1
        del self.lists[index]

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
                for stream in streams:
                    if other := stream.conflict(use) or (through_tables and table_checks.conflict(stream, use)):
                        return other
        return None

    def _check_use(self, action: str, use: pointer[Use]) -> None:
        if (other := self.conflict(use, True)) is not None:
            raise UsageError(
                f"{other.track.describe(other.begin, other.end)} is {accesses.verb(other.access)} by a `with "
                f"gpu.commands()` block that is still open, and this {action} would run before it, against the "
                "order of the lines. Use cmd.write or cmd.read in the block, or move this line out of it."
            )
