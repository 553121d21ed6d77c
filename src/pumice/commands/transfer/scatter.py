"""Does a copy of many small ranges between two buffers as one dispatch.

A driver spends about half a microsecond of host time on each range of a copy, and the GPU three times that. The
dispatch counts as a use of everything from the first range to the last, in each buffer.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import NULL, cast, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.pumice.commands.compute import dispatch
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.resource import Resource
from cython.cimports.pumice.vulkan import vk

from pumice.arrays import Array
from pumice.commands.recorder import Recorder
from pumice.vulkan.memory import ALIGNMENT

PER_GROUP = cython.declare(cython.Py_ssize_t, 8)  # ranges that a workgroup of shaders/scatter.comp copies
FEWEST = cython.declare(cython.Py_ssize_t, 256)  # ranges
LONGEST = cython.declare(uint64_t, 4096)  # bytes of one

cnp.import_array()


def scatter(recorder: Recorder, parts: list[Resource]) -> cython.bint:
    """Records a copy of parts that lie apart, unless they don't suit. Each source is followed by its target."""
    count: cython.Py_ssize_t = len(parts) // 2
    if not FEWEST <= count <= PER_GROUP * 65535 or recorder.role == "transfer":
        return False
    reading, writing = parts[0].backing, parts[1].backing
    if reading is writing or reading.ledger.mips or writing.ledger.mips:
        return False

    room: bytes = PyBytes_FromStringAndSize(NULL, 3 * count * sizeof(uint64_t))
    rows = cast(pointer[uint64_t], cast(cython.p_char, room))  # the source's offset, the target's, and the size
    for index in range(count):
        read, written = cast(Buffer, parts[2 * index]), cast(Buffer, parts[2 * index + 1])
        if read.backing is not reading or written.backing is not writing or read.size != written.size:
            return False
        if read.size > LONGEST or (read.offset | written.offset | read.size) & 3:
            return False
        rows[3 * index], rows[3 * index + 1], rows[3 * index + 2] = read.offset, written.offset, read.size
    source, target = _span(cast(Buffer, parts[0]), rows, 0, count), _span(cast(Buffer, parts[1]), rows, 1, count)
    if source is None or target is None:
        return False

    table: Array = np.empty((count, 3), np.uint32)
    words = cast(pointer[uint32_t], cnp.PyArray_DATA(table))
    for index in range(0, 3 * count, 3):
        words[index], words[index + 1] = (rows[index] - source.offset) // 4, (rows[index + 1] - target.offset) // 4
        words[index + 2] = rows[index + 2] // 4
    ranges: Buffer = recorder.builtins.buffer(12 * count, "upload")
    ranges.backing.memory().store(0, table, 0)
    ranges.backing.define()
    bindings = recorder.builtins.compute("scatter").bind(Ranges=ranges, Source=source, Target=target)
    dispatch(recorder, bindings, (count + PER_GROUP - 1) // PER_GROUP, None, None)
    return True


@cython.cfunc
def _span(buffer: Buffer, rows: pointer[uint64_t], column: cython.int, count: cython.Py_ssize_t) -> Buffer | None:
    """A range of the buffer that holds all those of one column, if a shader can bind that."""
    begin: uint64_t = buffer.backing.ledger.length
    end: uint64_t = 0
    for index in range(0, 3 * count, 3):
        begin, end = min(begin, rows[index + column]), max(end, rows[index + column] + rows[index + 2])
    begin -= begin % ALIGNMENT
    most: uint64_t = buffer.backing.context.core_limits.maxStorageBufferRange
    if not buffer.backing.usage & vk.BUFFER_USAGE_STORAGE_BUFFER_BIT or end - begin > most:
        return None
    return buffer.part(begin, end - begin)
