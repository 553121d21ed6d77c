"""The inner loops of resampling: a separable filter that streams rows, without the GIL.

Each source row is looked up into linear light and kept in a ring. Each new row is a weighted sum of the ring, filtered
across. So scratch memory is a few rows, whatever the picture's height. Where that would be many rows, or would repeat
work, rows are filtered across before they go into the ring.

Loops take four numbers at a time, which compilers turn into vector instructions. Scratch rows have spare room for that.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import address, cast, pointer
from cython.cimports.cpython.buffer import PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.math import ceil, fabs, floor
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pumice.files.filter_types import Axis, Code, Job, Real

STEPS = cython.declare(cython.int, 255 * 64)  # of a table that encodes 0 to 1 as 8 bits
MOST_WIDE_ROWS = cython.declare(cython.int, 20)  # in a ring, beyond which it would not stay in the cache
HUGE = cython.declare(cython.double, 1e37)  # sums of it still fit a float32
LEAST_WEIGHT = cython.declare(cython.double, 1e-4)  # so that transparent texels keep their own colour


def encoding_steps() -> int:
    return int(STEPS)


def resample(
    source: Any,
    decoding: Any,
    values: Any,
    codes: Any,
    encoding: Any,
    cubic: cython.bint,
    alpha: cython.int,
    start: cython.Py_ssize_t,
    stop: cython.Py_ssize_t,
) -> None:
    """Makes rows `start` to `stop`, counted through all layers. Arrays are `[layers, rows, columns, channels]`.

    `source` is floats, or with `decoding`, 8-bit or 16-bit indices into that. The result goes to `values` as floats,
    and to `codes` through `encoding`; either may be None. A table has two rows, the second for the fourth channel.
    Without `cubic` it takes area averages, and each side must be that of the next mip.
    Colour is weighted by the channel `alpha` unless that is -1, and then there are two channels or four.
    """
    views = cython.declare(cython.Py_buffer[5])  # type: ignore[type-arg, misc, valid-type]
    job = cython.declare(Job)
    memset(views, 0, cython.sizeof(views))
    try:
        job.source, job.decoding = _data(source, views, 0), _data(decoding, views + 1, 0)
        job.values, job.codes = _data(values, views + 2, PyBUF_WRITABLE), _data(codes, views + 3, PyBUF_WRITABLE)
        job.encoding = _data(encoding, views + 4, 0)
        shape: pointer[cython.Py_ssize_t] = views[2 if job.values else 3].shape
        job.across, job.down = _axis(views[0].shape[2], shape[2], cubic), _axis(views[0].shape[1], shape[1], cubic)
        job.channels, job.itemsize, job.alpha, job.cubic = shape[3], views[0].itemsize, alpha, cubic
        job.down_first = job.down.new < job.down.old and job.down.taps <= MOST_WIDE_ROWS
        job.longest = _padded(max(job.across.old, job.across.new) * job.channels)
        job.pitch = _padded((job.across.old if job.down_first else job.across.new) * job.channels)
        count: cython.size_t = 2 * job.longest + job.down.taps * (job.pitch + 1) + job.across.new * job.across.taps
        wide: cython.bint = job.itemsize == 8
        scratch: cython.p_void = calloc(count, 8 if wide else 4)
        places: cython.p_void = calloc(job.across.new + job.down.taps, cython.sizeof(cython.Py_ssize_t))
        job.places = cast(pointer[cython.Py_ssize_t], places)
        if scratch and places:
            with cython.nogil:
                if wide:
                    _run(address(job), cast(pointer[cython.double], scratch), start, stop)
                else:
                    _run(address(job), cast(pointer[cython.float], scratch), start, stop)
        failed: cython.bint = not scratch or not places
        free(scratch)
        free(places)
        if failed:
            raise MemoryError
    finally:
        for index in range(5):
            PyBuffer_Release(views + index)


@cython.cfunc
@cython.exceptval(check=True)
def _data(array: Any, view: pointer[cython.Py_buffer], flags: cython.int) -> cython.p_void:
    if array is not None:
        PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS | flags)
    return view.buf


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _padded(length: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """The length of a scratch row. The spare room also keeps the ring's rows out of each other's cache sets."""
    return (length + 31) // 16 * 16


@cython.cfunc
def _axis(old: cython.Py_ssize_t, new: cython.Py_ssize_t, cubic: cython.bint) -> Axis:
    axis = cython.declare(Axis)
    axis.old, axis.new = old, new
    axis.scale = max(cast(cython.double, old) / new, 1.0)
    if cubic and old != new:
        axis.radius = 2 * axis.scale
        axis.taps = cast(cython.Py_ssize_t, ceil(2 * axis.radius))
    else:
        axis.radius = (axis.scale + 1) / 2
        axis.taps = (old + new - 1) // new  # an odd axis spreads its last texel evenly, so each new one touches three
    axis.taps = min(axis.taps, old)
    return axis


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _weigh(axis: Axis, cubic: cython.bint, index: cython.Py_ssize_t, weights: pointer[Real]) -> cython.Py_ssize_t:
    """Fills in the weights of a new texel's taps, and gives the first tap."""
    centre: cython.double = (index + 0.5) * axis.old / axis.new - 0.5
    first: cython.Py_ssize_t = cast(cython.Py_ssize_t, floor(centre - axis.radius + 1e-9)) + 1
    first = max(0, min(first, axis.old - axis.taps))
    total: cython.double = 0
    tap: cython.Py_ssize_t
    for tap in range(axis.taps):
        distance: cython.double = fabs(first + tap - centre)
        if cubic:  # Catmull-Rom
            x: cython.double = min(distance / axis.scale, 2.0)
            weights[tap] = (1.5 * x - 2.5) * x * x + 1 if x < 1 else ((2.5 - 0.5 * x) * x - 4) * x + 2
        else:  # the area that the two texels share
            weights[tap] = max(0.0, min(axis.radius - distance, 1.0))
        total += weights[tap]
    for tap in range(axis.taps):
        weights[tap] /= total
    return first


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(job: pointer[Job], line: pointer[Real], start: cython.Py_ssize_t, stop: cython.Py_ssize_t) -> cython.void:
    across, down = job.across, job.down
    length: cython.Py_ssize_t = across.new * job.channels
    result: pointer[Real] = line + job.longest
    ring: pointer[Real] = result + job.longest
    down_weights: pointer[Real] = ring + down.taps * job.pitch
    across_weights: pointer[Real] = down_weights + down.taps
    ring_rows: pointer[cython.Py_ssize_t] = job.places + across.new
    index: cython.Py_ssize_t
    row: cython.Py_ssize_t
    for index in range(across.new):
        job.places[index] = job.channels * _weigh(across, job.cubic, index, across_weights + index * across.taps)
    loaded: cython.Py_ssize_t = 0
    for row in range(start, stop):
        first: cython.Py_ssize_t = row // down.new * down.old + _weigh(down, job.cubic, row % down.new, down_weights)
        for index in range(max(loaded, first), first + down.taps):
            slot: pointer[Real] = ring + index % down.taps * job.pitch
            _load(job, index, slot if job.down_first else line)
            if not job.down_first:
                _filter_across(job, line, across_weights, slot)
        loaded = first + down.taps
        for index in range(down.taps):
            ring_rows[index] = (first + index) % down.taps * job.pitch
        if job.cubic:
            _filter_down(job, ring, ring_rows, down_weights, line if job.down_first else result)
        else:
            _average_down(job, ring, ring_rows, down_weights, line if job.down_first else result)
        if job.down_first:
            _filter_across(job, line, across_weights, result)
        if job.alpha >= 0:
            _weight_by_alpha(job, result, across.new, True)
        if job.values:
            size: cython.Py_ssize_t = length * cython.sizeof(line[0])
            memcpy(cast(cython.p_char, job.values) + row * size, result, size)
        if job.codes:
            _encode(result, length, cast(cython.p_uchar, job.encoding), cast(cython.p_uchar, job.codes) + row * length)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _load(job: pointer[Job], row: cython.Py_ssize_t, line: pointer[Real]) -> cython.void:
    length: cython.Py_ssize_t = job.across.old * job.channels
    source: cython.p_void = cast(cython.p_char, job.source) + row * length * job.itemsize
    table: cython.p_float = cast(cython.p_float, job.decoding)
    if job.itemsize == 1:
        _look_up(cast(cython.p_uchar, source), length, table, table + 256, line)
    elif job.itemsize == 2:
        _look_up(cast(cython.p_ushort, source), length, table, table + 65536, line)
    else:
        memcpy(line, source, length * job.itemsize)
        _make_finite(line, length)
    if job.alpha >= 0:
        _weight_by_alpha(job, line, job.across.old, False)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _look_up(
    codes: pointer[Code], length: cython.Py_ssize_t, table: cython.p_float, fourth: cython.p_float, line: pointer[Real]
) -> cython.void:
    index: cython.Py_ssize_t
    for index in range(0, length - 3, 4):
        line[index], line[index + 1], line[index + 2], line[index + 3] = (
            table[codes[index]],
            table[codes[index + 1]],
            table[codes[index + 2]],
            fourth[codes[index + 3]],
        )
    for index in range(length - length % 4, length):
        line[index] = table[codes[index]]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _make_finite(line: pointer[Real], length: cython.Py_ssize_t) -> cython.void:
    """One infinity, such as the sun in an EXR, would turn its neighbours to NaN."""
    huge: Real = HUGE
    index: cython.Py_ssize_t
    lane: cython.int
    for index in range(0, length, 4):
        for lane in range(4):
            value: Real = line[index + lane]
            bounded: Real = max(min(value, huge), -huge)
            line[index + lane] = bounded if value == value else 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _weight_by_alpha(
    job: pointer[Job], line: pointer[Real], width: cython.Py_ssize_t, undo: cython.bint
) -> cython.void:
    channels, alpha = job.channels, job.alpha
    least: Real = LEAST_WEIGHT
    for _ in range(width):
        if line[alpha] < 1:
            weight: Real = max(line[alpha], least) if undo else least + line[alpha] * (1 - least)
            _scale(line, channels, 1 / weight if undo else weight)
            line[alpha] = (weight - least) / (1 - least) if undo else weight
        line += channels


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scale(texel: pointer[Real], channels: cython.Py_ssize_t, factor: Real) -> cython.void:
    lane: cython.int
    if channels == 4:
        for lane in range(4):
            texel[lane] *= factor
    else:
        for lane in range(2):
            texel[lane] *= factor


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _filter_across(job: pointer[Job], line: pointer[Real], weights: pointer[Real], out: pointer[Real]) -> cython.void:
    """With fewer than four channels the spare lanes hold junk, which the next texel overwrites."""
    taps, channels, places = job.across.taps, job.channels, job.places
    total: Real[4] = [0, 0, 0, 0]
    low: Real[4] = [0, 0, 0, 0]
    high: Real[4] = [0, 0, 0, 0]
    index: cython.Py_ssize_t
    tap: cython.Py_ssize_t
    for index in range(job.across.new):
        texel: pointer[Real] = line + places[index]
        _begin(texel, weights[0], total, low, high)
        if job.cubic:
            for tap in range(1, taps):
                _add(texel + tap * channels, weights[tap], total, low, high)
            _clamp(total, low, high)
        elif taps == 2:
            _add(texel + channels, weights[1], total, low, high)
        else:
            for tap in range(1, taps):
                _add(texel + tap * channels, weights[tap], total, low, high)
        _store(total, out + index * channels)
        weights += taps


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _average_down(
    job: pointer[Job], ring: pointer[Real], rows: pointer[cython.Py_ssize_t], weights: pointer[Real], out: pointer[Real]
) -> cython.void:
    """An average needs no clamp, and a mip's has three rows at most."""
    last: cython.Py_ssize_t = job.down.taps - 1
    top, middle, bottom = ring + rows[0], ring + rows[last // 2], ring + rows[last]
    above: Real = weights[0]
    between: Real = weights[1] if last == 2 else 0
    below: Real = weights[last] if last else 0
    total: Real[4] = [0, 0, 0, 0]
    index: cython.Py_ssize_t
    lane: cython.int
    for index in range(0, job.pitch, 4):
        for lane in range(4):
            total[lane] = top[index + lane] * above + middle[index + lane] * between + bottom[index + lane] * below
        _store(total, out + index)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _filter_down(
    job: pointer[Job],
    ring: pointer[Real],
    rows: pointer[cython.Py_ssize_t],
    weights: pointer[Real],
    out: pointer[Real],
) -> cython.void:
    taps = job.down.taps
    total: Real[8] = [0, 0, 0, 0, 0, 0, 0, 0]
    low: Real[8] = [0, 0, 0, 0, 0, 0, 0, 0]
    high: Real[8] = [0, 0, 0, 0, 0, 0, 0, 0]
    index: cython.Py_ssize_t
    tap: cython.Py_ssize_t
    for index in range(0, job.pitch, 8):
        texel: pointer[Real] = ring + rows[0] + index
        _begin(texel, weights[0], total, low, high)
        _begin(texel + 4, weights[0], total + 4, low + 4, high + 4)
        for tap in range(1, taps):
            texel = ring + rows[tap] + index
            _add(texel, weights[tap], total, low, high)
            _add(texel + 4, weights[tap], total + 4, low + 4, high + 4)
        _clamp(total, low, high)
        _clamp(total + 4, low + 4, high + 4)
        _store(total, out + index)
        _store(total + 4, out + index + 4)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _begin(
    texel: pointer[Real], weight: Real, total: pointer[Real], low: pointer[Real], high: pointer[Real]
) -> cython.void:
    lane: cython.int
    for lane in range(4):
        total[lane] = texel[lane] * weight
        low[lane] = high[lane] = texel[lane]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _add(
    texel: pointer[Real], weight: Real, total: pointer[Real], low: pointer[Real], high: pointer[Real]
) -> cython.void:
    lane: cython.int
    for lane in range(4):
        total[lane] += texel[lane] * weight
        low[lane] = min(texel[lane], low[lane])
        high[lane] = max(texel[lane], high[lane])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _clamp(total: pointer[Real], low: pointer[Real], high: pointer[Real]) -> cython.void:
    """A cubic overshoots, which would ring a bright light with black, so it is kept to the range of its taps."""
    lane: cython.int
    for lane in range(4):
        total[lane] = min(max(total[lane], low[lane]), high[lane])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store(total: pointer[Real], out: pointer[Real]) -> cython.void:
    memcpy(out, total, 4 * cython.sizeof(total[0]))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _encode(line: pointer[Real], length: cython.Py_ssize_t, table: cython.p_uchar, out: cython.p_uchar) -> cython.void:
    steps = cython.declare(cython.int[4])  # type: ignore[type-arg, misc, valid-type]
    top: Real = STEPS
    zero: Real = 0
    fourth: cython.p_uchar = table + STEPS + 1
    index: cython.Py_ssize_t
    lane: cython.int
    for index in range(0, length, 4):
        for lane in range(4):
            steps[lane] = cast(cython.int, max(zero, min(top, line[index + lane] * top)))
        if index + 4 <= length:
            out[index], out[index + 1], out[index + 2] = table[steps[0]], table[steps[1]], table[steps[2]]
            out[index + 3] = fourth[steps[3]]
        else:
            for lane in range(length - index):
                out[index + lane] = table[steps[lane]]
