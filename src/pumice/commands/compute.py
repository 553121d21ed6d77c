"""Dispatches."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, address, cast, pointer, sizeof
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.arguments import check_int, check_sequence
from cython.cimports.pumice.commands.pointers import use_pointers
from cython.cimports.pumice.pipelines.bindings import Bindings
from cython.cimports.pumice.pipelines.pipeline import check_bindings
from cython.cimports.pumice.pipelines.program import Program
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.sync.records import PLAIN, Use
from cython.cimports.pumice.sync.table_checks import check_command
from cython.cimports.pumice.vulkan import ops
from cython.cimports.pumice.vulkan.command_stream import CommandStream

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError
from pumice.sync import access

GROUPS_SIZE = cython.declare(uint64_t, 12)  # of a VkDispatchIndirectCommand
WRITES = cython.declare(uint64_t, access.WRITES)


def dispatch(recorder: Recorder, bindings: Any, groups: Any, threads: Any, push: Any, uses: Any = None) -> None:
    bound: Bindings = check_bindings(recorder.context, bindings)
    program: Program = bound.program
    if not program.is_compute:
        raise program.wrong_kind()
    recorder.check_queue("compute", "dispatch")
    if (groups is None) == (threads is None):
        raise TypeError("A dispatch takes either groups or threads=.")

    stream: CommandStream = recorder.stream
    first: cython.Py_ssize_t = stream.uses.count
    for index in range(bound.uses.count):
        use: pointer[Use] = bound.uses.at + index
        stream.add(use.ledger, use.begin, use.end, use.access, use.layout, PLAIN)
    program.compute.bind(stream)
    recorder.bind(bound)
    recorder.push(program, push)
    if type(groups) is Buffer:
        _indirect(recorder, bound, groups)
    else:
        counts = cython.declare(uint32_t[3])
        if threads is None:
            count_groups("groups", groups, NULL, counts)
        else:
            count_groups("threads", threads, program.local_size, counts)
        _check_groups(program, counts)
        op = cast(pointer[ops.Dispatch], stream.op(ops.DISPATCH, 0, sizeof(ops.Dispatch)))
        op.x, op.y, op.z = counts[0], counts[1], counts[2]
    end_command(recorder, bound, uses, first, program.command)


def end_command(
    recorder: Recorder, bindings: Bindings, uses: Any, first: cython.Py_ssize_t, command: str
) -> cython.int:
    """Ends the step of a dispatch or a trace, whose uses begin at `first`."""
    if bindings.program.pointers is not None or uses is not None:
        use_pointers(recorder, bindings, uses, None, first)
    if recorder.stream.table_uses.count:
        check_command(recorder.stream, first, None)
    bindings.check_open()  # converting an argument may have run any code
    recorder.stream.end_step(command)
    return 0


def count_groups(parameter: str, given: Any, local_size: pointer[uint32_t], counts: pointer[uint32_t]) -> cython.int:
    """Fills three counts from an int or a tuple: of groups, or of threads if there is a local size."""
    counts[1] = counts[2] = 1
    if type(given) is int or not (isinstance(given, (tuple, list)) or getattr(given, "ndim", 0) > 0):
        counts[0] = check_int(parameter, given)
    else:
        items: tuple[Any, ...] = check_sequence(parameter, given, 1, 3)
        for axis in range(len(items)):
            counts[axis] = check_int(parameter, items[axis])
    for axis in range(3 if local_size else 0):
        counts[axis] = (cast(uint64_t, counts[axis]) + local_size[axis] - 1) // local_size[axis]
    return 0


@cython.cfunc
def _check_groups(program: Program, counts: pointer[uint32_t]) -> None:
    most: pointer[uint32_t] = program.context.core_limits.maxComputeWorkGroupCount
    if counts[0] > most[0] or counts[1] > most[1] or counts[2] > most[2]:
        raise UsageError(
            f"This dispatch has {counts[0], counts[1], counts[2]} groups, and this device allows "
            f"{most[0], most[1], most[2]}."
        )


@cython.cfunc
def _indirect(recorder: Recorder, bindings: Bindings, groups: Any) -> None:
    buffer: Buffer = recorder.check_indirect(groups, GROUPS_SIZE)
    begin: uint64_t = buffer.offset
    ledger = address(buffer.backing.ledger)
    for index in range(bindings.uses.count):
        use: pointer[Use] = bindings.uses.at + index
        if use.ledger == ledger and use.access & WRITES and use.begin < begin + GROUPS_SIZE and begin < use.end:
            raise UsageError(
                f"{buffer.label()} gives this dispatch its size while the dispatch writes it. Bind another range."
            )
    recorder.stream.add(ledger, begin, begin + GROUPS_SIZE, access.INDIRECT_READ, 0, PLAIN)
    recorder.stream.range(ops.DISPATCH_INDIRECT, 0, buffer.backing, begin, GROUPS_SIZE, 0)
