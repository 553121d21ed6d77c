"""Does a copy of many small ranges between two buffers as one dispatch.

A driver spends about half a microsecond of host time on each range of a copy, and the GPU three times that. The
dispatch counts as a use of everything from the first range to the last, in each buffer.
"""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import cast
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pumice.commands.recorder import Recorder
from cython.cimports.pumice.resources.buffer import Buffer

from pumice.resources.buffer import USAGES
from pumice.vulkan.memory import ALIGNMENT

PER_GROUP = 8  # ranges that a workgroup of shaders/scatter.comp copies
FEWEST, MOST = 256, PER_GROUP * 65535  # ranges
LONGEST = cython.declare(uint64_t, 4096)  # bytes of one


def scatter(recorder: Recorder, sources: Any, targets: Any) -> bool:
    """Records it, unless these ranges don't suit. The plain way then copies them, or says what is wrong."""
    if type(sources) not in (list, tuple) or type(targets) not in (list, tuple) or recorder.role == "transfer":
        return False
    if not FEWEST <= len(sources) == len(targets) <= MOST:
        return False
    sources, targets = tuple(sources), tuple(targets)
    reads, writes = _ranges(recorder, sources), _ranges(recorder, targets)
    if reads is None or writes is None or sources[0].backing is targets[0].backing:
        return False
    ordered = writes[np.argsort(writes[:, 0])]
    if (reads[:, 1] != writes[:, 1]).any() or (ordered[:-1, 0] + ordered[:-1, 1] > ordered[1:, 0]).any():
        return False
    source, target = _span(sources[0], reads), _span(targets[0], writes)
    if max(source.size, target.size) > recorder.context.limits["maxStorageBufferRange"]:
        return False
    columns = reads[:, 0] - source.begin, writes[:, 0] - target.begin, reads[:, 1]
    table = (np.column_stack(columns) // 4).astype(np.uint32)
    ranges = recorder.shop.buffers.make(table, None, "upload", "storage", False, False, "ranges to copy")
    bindings = recorder.shop.compute("scatter").bind(Ranges=ranges, Source=source, Target=target)
    recorder.dispatch(bindings, (len(table) + PER_GROUP - 1) // PER_GROUP, None, None)
    return True


@cython.cfunc
def _ranges(recorder: Recorder, buffers: tuple[Any, ...]) -> Any:
    """Rows of (begin, size), if all are small runs of whole words in one open buffer that shaders can use."""
    if type(buffers[0]) is not Buffer:
        return None
    first: Buffer = buffers[0]
    if first.home is not recorder.home or first.backing.closed or not first.backing.usage & USAGES["storage"]:
        return None
    found = np.empty((len(buffers), 2), np.uint64)
    rows = cython.declare(uint64_t[:, ::1], found)
    for index in range(len(buffers)):
        if type(buffers[index]) is not Buffer:
            return None
        part: Buffer = cast(Buffer, buffers[index])
        if part.backing is not first.backing or part.shut or part.size > LONGEST or (part.begin | part.size) & 3:
            return None
        rows[index, 0], rows[index, 1] = part.begin, part.size
    return found


@cython.cfunc
def _span(buffer: Buffer, ranges: Any) -> Buffer:
    """The part of the whole buffer that holds the ranges, from an offset that any device can bind."""
    begin: uint64_t = ranges[:, 0].min() // ALIGNMENT * ALIGNMENT
    return buffer.of_whole(begin, (ranges[:, 0] + ranges[:, 1]).max())
