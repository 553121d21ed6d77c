"""Checks of plain arguments: a wrong type is a TypeError, and a wrong value a UsageError."""

import math
import numbers
import operator
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from pumice.errors import UsageError, choose, shown

UINT32_MAX = 0xFFFFFFFF

# For the signatures of compiled methods, where Cython would enforce `str` and `bool` with a worse message than ours.
Text = str
Flag = bool


def check_int(parameter: str, value: Any, low: int = 0, high: int = UINT32_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{parameter} takes a whole number, not {shown(value)}.") from None
    if not low <= number <= high:
        raise UsageError(f"{parameter} must be from {low:,} to {high:,}, not {shown(number)}.")
    return number


def check_float(parameter: str, value: Any, low: float = -3.4e38, high: float = 3.4e38) -> float:
    if type(value) in (float, int) and low <= value <= high:  # asking an abstract class takes ten times as long
        return float(value)
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{parameter} takes a number, not {shown(value)}.")
    number: Any = float(value) if isinstance(value, np.floating) else value  # a float16 can't hold the limits
    if not low <= number <= high:
        limits = f"from {low:g} to {high:g}" if max(-low, high) < 1e38 else "a finite 32-bit float"
        raise UsageError(f"{parameter} must be {limits}, not {shown(value)}.")
    return float(value)


def check_bool(parameter: str, value: Any) -> bool:
    if type(value) is bool:
        return value
    if getattr(value, "ndim", 0) or (not isinstance(value, int) and getattr(value, "dtype", None) != "bool"):
        raise TypeError(f"{parameter} takes True or False, not {shown(value)}.")
    return bool(value)


def check_sequence(parameter: str, value: Any, fewest: int, most: int) -> list[Any]:
    """The items of a tuple, a list or a flat array."""
    if not isinstance(value, tuple | list) and getattr(value, "ndim", 0) != 1:
        raise TypeError(f"{parameter} takes a tuple, not {shown(value)}.")
    if not fewest <= len(value) <= most:
        count = f"{fewest} to {most}" if fewest < most else most
        raise UsageError(f"{parameter} takes {count} items, not {len(value)}.")
    return list(value)


def as_list(value: Any) -> list[Any]:
    """Lets a parameter take one thing, several, or None."""
    if value is None:
        return []
    return list(value) if isinstance(value, tuple | list) else [value]


def check_flags(parameter: str, names: Any, bits: Mapping[str, int]) -> int:
    """The bits that a name, or several, stand for."""
    total = 0
    for name in check_names(parameter, names):
        total |= choose(parameter, name, bits)
    return total


def check_names(parameter: str, names: Any) -> list[Any]:
    """One name, or those of an iterable, which may be endless."""
    found = list(islice(names, 65)) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if len(found) > 64:
        raise UsageError(f"{parameter} takes a name, or up to 64, not {shown(names)}.")
    return found


def check_name(name: Any) -> str | None:
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name takes text, not {shown(name)}.")
    return str(name) if name else None


def check_timeout(timeout: Any) -> float | None:
    forever = timeout is None or (isinstance(timeout, float) and timeout == math.inf)
    return None if forever else check_float("timeout", timeout, 0, 1e30)


def lowered(table: Mapping[str, int]) -> dict[str, int]:
    """A Vulkan enumeration with its names as users write them."""
    return {name.lower(): value for name, value in table.items()}
