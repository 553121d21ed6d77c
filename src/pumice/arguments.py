"""Checks of plain arguments: a wrong type is a TypeError, and a wrong value a UsageError."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, TypeVar

import cython
import numpy as np
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import int64_t

from pumice import errors
from pumice.errors import UsageError, shown

T = TypeVar("T")
UINT32_MAX = 0xFFFFFFFF
# For the signatures of compiled methods, where Cython would enforce the built-in type with a worse message than ours.
Text = str
Flag = bool
Integer = int
Number = float
Slice = slice


def check_int(parameter: str, value: Any, low: int64_t = 0, high: int64_t = 0xFFFFFFFF) -> int64_t:
    if type(value) is not int:
        return check_int(parameter, _index(parameter, value), low, high)
    overflow: cython.int = 0
    number: int64_t = PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
    if overflow or not low <= number <= high:
        raise _out_of_range(parameter, value, low, high)
    return number


def check_bits(parameter: str, value: Any, bits: int, signed: bool) -> int:
    """An integer that fits in that many bits, up to 64."""
    number, low = _index(parameter, value), -(1 << (bits - 1)) if signed else 0
    if not low <= number < low + (1 << bits):
        raise _out_of_range(parameter, number, low, low + (1 << bits) - 1)
    return int(number)


@cython.cfunc
def _index(parameter: str, value: Any) -> Integer:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{parameter} takes a whole number, not {shown(value)}.") from None


@cython.cfunc
def _out_of_range(parameter: str, number: Integer, low: Integer, high: Integer) -> UsageError:
    return UsageError(f"{parameter} must be from {low:,} to {high:,}, not {shown(number)}.")


def is_number(value: object) -> cython.bint:
    # Asking the abstract class takes ten times as long.
    return isinstance(value, (float, int)) or (not isinstance(value, (tuple, list)) and isinstance(value, numbers.Real))


def check_float(
    parameter: str, value: Any, low: cython.double = -3.4e38, high: cython.double = 3.4e38
) -> cython.double:
    if not is_number(value):
        raise TypeError(f"{parameter} takes a number, not {shown(value)}.")
    number: cython.double
    try:
        number = value
    except OverflowError:
        number = math.nan
    if not low <= number <= high:
        limits = f"from {low:g} to {high:g}" if max(-low, high) < 1e38 else "a finite 32-bit float"
        raise UsageError(f"{parameter} must be {limits}, not {shown(value)}.")
    return number


def check_bool(parameter: str, value: Any) -> cython.bint:
    if type(value) is bool:
        return value is True
    if not isinstance(value, int) and (getattr(value, "ndim", 1) != 0 or getattr(value, "dtype", None) != np.bool_):
        raise TypeError(f"{parameter} takes True or False, not {shown(value)}.")
    return bool(value)


def check_sequence(parameter: str, value: Any, fewest: cython.Py_ssize_t, most: cython.Py_ssize_t) -> tuple[Any, ...]:
    """The items of a tuple, a list or a flat array."""
    if type(value) is tuple and fewest <= len(cython.cast(tuple, value)) <= most:
        return value
    if not isinstance(value, (tuple, list)) and getattr(value, "ndim", 0) != 1:
        raise TypeError(f"{parameter} takes a tuple, not {shown(value)}.")
    # Counted twice: an array may be huge, and a subclass may yield other items than it counts.
    if fewest <= len(value) <= most and fewest <= len(items := tuple(value)) <= most:
        return items
    raise UsageError(f"{parameter} takes {f'{fewest} to {most}' if fewest < most else most} items, not {len(value)}.")


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Lets a parameter take one thing, several, or None."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def choose(parameter: str, name: object, options: dict[str, T]) -> T:
    """`errors.choose`, with no Python call unless it raises."""
    found = options.get(name) if type(name) is str else None
    return errors.choose(parameter, name, options) if found is None else found


def check_flags(parameter: str, names: Any, bits: dict[str, int]) -> int:
    """The bits that a name, or several, stand for."""
    total = 0
    for name in (names,) if type(names) is str else check_names(parameter, names):
        total |= choose(parameter, name, bits)
    return total


def check_names(parameter: str, names: Any) -> list[Any]:
    """One name, or those of an iterable, which may be endless."""
    found = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(islice(names, 65))
    if len(found) > 64:
        raise UsageError(f"{parameter} takes a name, or up to 64, not {shown(names)}.")
    return found


def check_name(name: Any) -> str | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name takes text, not {shown(name)}.")
    return (name if type(name) is str else str.__str__(name)) if name else None  # never a subclass


def check_timeout(timeout: Any) -> float | None:
    if timeout is None or (isinstance(timeout, float) and timeout == math.inf):
        return None
    return float(check_float("timeout", timeout, 0, 1e30))


def lowered(table: Mapping[str, int]) -> dict[str, int]:
    """A Vulkan enumeration with its names as users write them."""
    return {name.lower(): value for name, value in table.items()}
