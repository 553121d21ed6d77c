"""Commands that bring their own data: writes and fills."""

from __future__ import annotations

import math
import numbers
import struct
from typing import Any

import cython
import numpy as np
from cython import cast
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.arguments import check_float, check_int
from cython.cimports.pumice.resources import image_io
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.resources.texels import Texels
from cython.cimports.pumice.vulkan import copier, transfers
from cython.cimports.pumice.vulkan.box import Box, buffer_box

from pumice.arguments import check_bits
from pumice.arrays import BYTE, Array
from pumice.commands.recorder import Recorder
from pumice.errors import UsageError, shown
from pumice.resources.buffer import Buffer

LARGEST_UPDATE = cython.declare(uint64_t, 65536)  # bytes that vkCmdUpdateBuffer takes

cnp.import_array()


def write(recorder: Recorder, dst: Any, data: Any, row_pitch: Any, rows: Any) -> None:
    kind = Buffer if type(dst) is Buffer else Texels
    target = check_resource(recorder.submitter, "dst", dst, kind, "a buffer, an image, a view or a region")
    if type(dst) is Buffer:
        if row_pitch is not None or rows is not None:
            raise UsageError("row_pitch and rows describe bytes that are written to an image.")
        _write(recorder, target.box(), cast(Buffer, target).check_data(data))
    else:
        box: Box = image_io.host_box(target)
        if not box.format.is_color:
            recorder.check_queue("graphics", "write depth or stencil")
        _write(recorder, box, image_io.check_texels(target, box, data, row_pitch, rows))


@cython.cfunc
def _write(recorder: Recorder, box: Box, array: Array) -> None:
    """Keeps a copy on the host. No stream holds more than a piece, so a submit can stay within the staging budget."""
    if box.format is None and box.size[0] <= LARGEST_UPDATE and not (box.size[0] | box.offset[0]) & 3:
        tight = cnp.PyArray_GETCONTIGUOUS(array)
        memcpy(transfers.update(recorder.stream, box), cnp.PyArray_DATA(tight), box.size[0])
        recorder.stream.end_step("write")
        return
    limit: uint64_t = recorder.submitter.piece
    pieces = box.split(array, limit, False)
    piece: Box
    for piece, part in pieces:
        if len(pieces) > 1 or recorder.stream.staged_size + piece.nbytes() > limit:
            recorder.next_stream()
        offset: uint64_t = recorder.stream.stage(piece, copier.duplicate(recorder.context, part))
        transfers.copy_staged(recorder.stream, piece, 0, offset, True)
        recorder.stream.end_step("write")
        recorder.stream.claims = box.backing if len(pieces) > 1 else None
    if len(pieces) > 1:
        recorder.next_stream()


def fill(recorder: Recorder, target: Any, value: Any) -> None:
    buffer = cast(Buffer, check_resource(recorder.submitter, "buffer", target, Buffer, "a buffer"))
    if buffer.row is not None:
        element = np.zeros((), buffer.dtype)
        _assign(buffer, element, value)
        repeat(recorder, buffer, element.tobytes())
        return
    if buffer.offset % 4 or (buffer.size % 4 and buffer.offset + buffer.size != buffer.backing.ledger.length):
        raise UsageError(
            f"Bytes without a dtype are filled in 32-bit words, so {buffer.label()} must start and end at a multiple "
            "of 4. Use reinterpret(np.uint8), or write."
        )
    if isinstance(value, (int, numbers.Integral)):
        repeat(recorder, buffer, struct.pack("I", check_int("value", value, -(1 << 31)) & 0xFFFFFFFF))
    else:
        repeat(recorder, buffer, struct.pack("f", _check_real(value, 3.4e38)))


@cython.cfunc
def _assign(buffer: Buffer, element: Array, value: Any) -> None:
    """Sets each number of an element, if it can hold the value."""
    dtype = element.dtype
    if dtype.names:
        for name in dtype.names:
            _assign(buffer, element[name], value)
    elif dtype.kind in "fc":
        is_complex = dtype.kind == "c" and isinstance(value, (complex, np.complexfloating))
        element[...] = value if is_complex else _check_real(value, min(np.finfo(dtype).max, np.float64(1.7e308)))
    else:
        if isinstance(value, (float, np.floating, np.bool_)):
            if not float(value).is_integer():
                raise UsageError(f"{buffer.label()} holds {dtype}, so it can't be filled with {shown(value)}.")
            value = int(value)
        bits = {"b": 1, "V": 0}.get(dtype.kind, 8 * dtype.itemsize)
        if number := check_bits(f"A value of {dtype}", value, bits, dtype.kind == "i"):
            element[...] = number


@cython.cfunc
def _check_real(value: Any, largest: cython.double) -> cython.double:
    if isinstance(value, (float, np.floating)) and not math.isfinite(value):
        return value
    return check_float("value", value, -largest, largest)


def repeat(recorder: Recorder, buffer: Buffer, pattern: bytes) -> None:
    backing, begin, size = buffer.backing, buffer.offset, buffer.size
    if pattern * 4 != (pattern * 4)[:4] * len(pattern):  # no word repeats, so copies double the first few elements
        done: uint64_t = min(size, max(1, LARGEST_UPDATE // len(pattern)) * len(pattern))
        _write(recorder, buffer_box(backing, begin, done), np.frombuffer(pattern * (done // len(pattern)), BYTE))
        while done < size:
            more: uint64_t = min(done, size - done)
            transfers.copy_buffer(recorder.stream, backing, begin, backing, begin + done, more)
            done += more
        return

    # A fill takes whole words, so any bytes before and after them are written. A buffer's own end is padded.
    head: uint64_t = min(size, -begin & 3)
    tail: uint64_t = 0 if begin + size == backing.ledger.length else (size - head) & 3
    word: bytes = (pattern * 8)[head : head + 4]
    if head:
        _write(recorder, buffer_box(backing, begin, head), np.frombuffer(pattern * 4, BYTE, head))
    if head + tail < size:
        transfers.fill(
            recorder.stream,
            buffer_box(backing, begin + head, size - head - tail),
            int.from_bytes(word, "little"),
            "fill",
        )
    if tail:
        _write(recorder, buffer_box(backing, begin + size - tail, tail), np.frombuffer(word, BYTE, tail))
