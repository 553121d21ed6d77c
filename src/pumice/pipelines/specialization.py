"""Matches the specialization constants that a user gives with those of the shaders."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pumice.arguments import check_bits, check_float, check_int
from pumice.errors import UsageError, shown, suggest
from pumice.shaders.binary import is_spirv
from pumice.shaders.module import Module

Constants = dict[str | int, int | float]

_LARGEST = float(np.finfo(np.float64).max)


def check_constants(given: Any) -> Constants:
    """As plain numbers, which can be part of a cache's key."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"constants takes a dict by name or id, not {shown(given)}.")
    return {
        key if isinstance(key, str) else check_int("The id of a constant", key): _number(key, value)
        for key, value in (given or {}).items()
    }


def _number(key: object, value: Any) -> int | float:
    parameter = f"The constant {shown(key)}"
    if isinstance(value, (np.generic, np.ndarray)) and not value.ndim:
        value = value.item()
    if not hasattr(value, "__index__"):
        return float(check_float(parameter, value, -_LARGEST, _LARGEST))
    number = int(value.__index__())
    return number if abs(number) < 1 << 64 else float(check_float(parameter, number, -_LARGEST, _LARGEST))


def values_by_id(module: Module, given: Constants) -> dict[int, int | float]:
    values: dict[int, int | float] = {}
    for name, constant in module.constants.items():
        for key in [key for key in given if key in (name, constant.id)]:
            parameter, dtype = f"The constant {key!r}", constant.dtype
            if dtype.kind == "f":
                largest = float(np.finfo(dtype).max)
                value = check_float(parameter, given[key], -largest, largest)
            else:
                value = check_bits(parameter, given[key], 8 * dtype.itemsize, dtype.kind == "i")
            if values.setdefault(constant.id, value) != value:
                raise UsageError(f"{parameter} of {module.label} is given two values, by name and by id.")
    return values


def check_known(modules: Sequence[Module], given: Constants, contents: Iterable[str | bytes | None]) -> None:
    """Raises for a constant that the shaders lack, unless an optimiser or an `#if` may have removed it."""
    known = [(name, constant.id) for module in modules for name, constant in module.constants.items()]
    unknown = [key for key in given if not any(key in pair for pair in known)]
    if not unknown:
        return
    data = [each.encode() if isinstance(each, str) else each for each in contents if each]
    unset = [name for name, id in known if name not in given and id not in given]
    for key in unknown:
        pattern = rf"\b{re.escape(key)}\b" if isinstance(key, str) else rf"_id\s*[=(]\s*{key}\b"
        if any(re.search(pattern.encode(errors="replace"), each) for each in data if not is_spirv(each)):
            continue
        if isinstance(key, str) and any(m.stripped and m.constants.keys() & set(unset) for m in modules):
            raise UsageError(f"The SPIR-V has been stripped of names, so give the constant {key!r} by its id.")
        # SPIR-V keeps no trace of what was removed, so there only a likely misspelling is refused.
        if not any(map(is_spirv, data)) or _resembles(key, unset):
            names = [name for name, _ in known]
            raise UsageError(f"The shaders have no specialization constant {shown(key)}.{suggest(key, names)}")


def _resembles(key: str | int, names: list[str]) -> bool:
    import difflib

    return isinstance(key, str) and bool(
        difflib.get_close_matches(key.lower(), list(map(str.lower, names)), cutoff=0.75)
    )
