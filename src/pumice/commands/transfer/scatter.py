"""Does a copy of many small ranges between two buffers as one dispatch.

A driver spends about half a microsecond of host time on each range of a copy, and the GPU three times that. The
dispatch counts as a use of everything from the first range to the last, in each buffer.
"""

from __future__ import annotations

import cython
from cython import cast, pointer
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.commands.compute import dispatch
from cython.cimports.pumice.resources.buffer import Buffer, new_buffer
from cython.cimports.pumice.resources.resource import Resource
from cython.cimports.pumice.vulkan import vk

from pumice.commands.recorder import Recorder
from pumice.vulkan.memory import ALIGNMENT

PER_GROUP = cython.declare(cython.Py_ssize_t, 8)  # ranges that a workgroup of shaders/scatter.comp copies
FEWEST = cython.declare(cython.Py_ssize_t, 256)  # ranges
LONGEST = cython.declare(uint64_t, 4096)  # bytes of one


def scatter(recorder: Recorder, parts: list[Resource]) -> cython.bint:
    """Records a copy that has been checked, unless its ranges don't suit. Each source is followed by its target."""
    count: cython.Py_ssize_t = len(parts) // 2
    if not FEWEST <= count <= PER_GROUP * 65535 or recorder.role == "transfer":
        return False
    source, target = _span(recorder, parts, 0), _span(recorder, parts, 1)
    if source is None or target is None or source.backing is target.backing:
        return False

    table: bytearray = bytearray(12 * count)
    row = cast(pointer[uint32_t], cast(cython.p_char, table))
    for index in range(count):
        read, written = cast(Buffer, parts[2 * index]), cast(Buffer, parts[2 * index + 1])
        row[0], row[1], row[2] = (
            (read.offset - source.offset) // 4,
            (written.offset - target.offset) // 4,
            read.size // 4,
        )
        row += 3
    ranges = new_buffer(recorder.submitter, table, None, "upload", "storage", False, False, "ranges to copy")
    bindings = recorder.builtins.compute("scatter").bind(Ranges=ranges, Source=source, Target=target)
    dispatch(recorder, bindings, (count + PER_GROUP - 1) // PER_GROUP, None, None)
    return True


@cython.cfunc
def _span(recorder: Recorder, parts: list[Resource], first: cython.Py_ssize_t) -> Buffer | None:
    """A range to bind that holds every other part, if all are small runs of whole words in one buffer."""
    backing = parts[first].backing
    begin: uint64_t = backing.ledger.length
    end: uint64_t = 0
    for index in range(first, len(parts), 2):
        if type(parts[index]) is not Buffer:
            return None
        part = cast(Buffer, parts[index])
        if part.backing is not backing or part.size > LONGEST or (part.offset | part.size) & 3:
            return None
        begin, end = min(begin, part.offset), max(end, part.offset + part.size)
    begin -= begin % ALIGNMENT
    if (
        not backing.usage & vk.BUFFER_USAGE_STORAGE_BUFFER_BIT
        or end - begin > recorder.context.limits["maxStorageBufferRange"]
    ):
        return None
    span: Buffer = cast(Buffer, parts[first]).part(begin, end - begin)
    return span
