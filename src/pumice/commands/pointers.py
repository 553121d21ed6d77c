"""The uses that a draw or a dispatch makes through pointers.

A buffer that was packed for a pointer is used exactly. Stored pointers, and numbers that were packed for pointers, use
the table of addresses, or else what `uses=` names.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import address, cast
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.arguments import as_tuple
from cython.cimports.pumice.commands.recorder import Uniform
from cython.cimports.pumice.pipelines.pointers import PointerUses, Reach
from cython.cimports.pumice.pipelines.program import Feed
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.resources.table import Table, check_table
from cython.cimports.pumice.sync.records import PLAIN, Use
from cython.cimports.pumice.sync.resource_state import ResourceState
from cython.cimports.pumice.sync.table_state import Addresses, Hold

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError
from pumice.pipelines.bindings import Bindings
from pumice.sync import access as accesses
from pumice.sync.overlaps import Overlaps

STORAGE = cython.declare(uint64_t, accesses.STORAGE)


def use_pointers(
    recorder: Recorder, bindings: Bindings, uses: Any, in_pass: Overlaps | None, first: cython.Py_ssize_t
) -> cython.int:
    """Comes after the command's blocks are packed. Its uses begin at `first`, and `in_pass` has those of its pass."""
    pointers: PointerUses | None = bindings.program.pointers
    if pointers is None:
        raise UsageError(f"{bindings.program.label} follows no pointers, so it takes no uses=.")
    command: _Command = _Command.__new__(_Command)
    command.recorder, command.in_pass, command.first = recorder, in_pass, first
    command.pointers, command.stored = pointers, pointers.stored
    command.use_found(cast(list, recorder.found), pointers.push)
    index: cython.Py_ssize_t
    for index, reaches in pointers.feeds:
        feed: Feed = cast(Feed, bindings.program.feeds[index]).chosen(recorder.uniforms)
        uniform: Uniform | None = recorder.uniforms.get(feed.name)
        if not bindings.fed >> index & 1:  # it is bound to a buffer, so its pointers are stored
            command.use_found([(offset, None) for offset in reaches if offset >= 0], reaches)
        elif uniform is not None and uniform.found is not None and uniform.signature is feed.packer.signature:
            command.use_found(uniform.found, reaches)
    if uses is not None:
        command.use_named(as_tuple(uses))
    elif command.stored:
        command.use_addresses()
    return 0


@cython.final
@cython.freelist(4)
@cython.cclass
class _Command:
    recorder: Recorder
    in_pass: Overlaps | None
    first: cython.Py_ssize_t
    pointers: PointerUses
    stored: uint64_t  # its access through pointers that could point anywhere

    @cython.cfunc
    def use_found(self, found: list[Any], reaches: dict[int, Reach]) -> None:
        for offset, given in found:
            reach: Reach | None = reaches.get(offset)
            if given is not None:
                check_resource(self.recorder.submitter, "a pointer", given, Buffer, "a buffer")
            if reach is None:  # a member that only a stage without pointers declares
                continue
            if given is None:
                self.stored |= reach.access
            elif reach.escapes:
                _ = given.address
                self.use_buffer(given, reach.access | self.pointers.stored)
            else:
                self.use_buffer(given, reach.access)

    @cython.cfunc
    def use_named(self, uses: tuple[Any, ...]) -> None:
        submitter = self.recorder.submitter
        for given in uses:
            if type(given) is Table:
                self.use(check_table(submitter, "uses", given).buffers(), 0, 1, self.stored)
            else:
                buffer = cast(Buffer, check_resource(submitter, "uses", given, Buffer, "buffers and tables of them"))
                self.use_buffer(buffer, self.stored)

    @cython.cfunc
    def use_addresses(self) -> None:
        addresses: Addresses = self.recorder.submitter.retirement.addresses
        stream = self.recorder.stream
        hold: Hold = addresses.hold(stream.hold)
        if hold is not stream.hold:
            stream.hold = hold
            stream.keep.append(hold)
            hold.streams += 1
        self.use(addresses, 0, 1, self.stored)

    @cython.cfunc
    def use_buffer(self, buffer: Buffer, access: uint64_t) -> None:
        self.use(buffer.backing, buffer.offset, buffer.offset + buffer.size, access)

    @cython.cfunc
    def use(self, resource: ResourceState, begin: uint64_t, end: uint64_t, access: uint64_t) -> cython.int:
        stream = self.recorder.stream
        use = cython.declare(Use)
        use.ledger, use.begin, use.end = address(resource.ledger), begin, end
        use.access, use.layout, use.kind = access, 0, PLAIN
        if not access:
            return 0
        if self.in_pass is not None:
            # One draw may work in place, so its own storage uses are no conflict.
            clash: cython.Py_ssize_t = self.in_pass.find(address(use), True)
            if clash >= 0 and (clash < self.first or stream.uses.at[clash].access & ~STORAGE):
                raise UsageError(
                    f"{resource.describe(begin, end)} can't be {accesses.verb(access)} through a pointer and "
                    f"{accesses.verb(stream.uses.at[clash].access)} in one pass. Use two passes."
                )
            if not self.in_pass.add(address(use), stream.uses.count):
                return 0
        stream.add(use.ledger, begin, end, access, 0, PLAIN)
        return 0
