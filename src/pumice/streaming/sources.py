"""What can be streamed. The arguments are checked at the call, and the slow work is left for a loader."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pumice import formats
from pumice.arguments import as_list, check_bool, check_flags, check_int, check_name, check_names
from pumice.arrays import Array, as_array, is_raw
from pumice.commands.transfer import loading
from pumice.commands.transfer.builtins import Shop
from pumice.commands.transfer.loading import Load
from pumice.errors import UsageError, choose, shown
from pumice.resources.image import KINDS
from pumice.vulkan.format_support import USAGES


class Source(NamedTuple):
    load: Callable[[], Load]
    name: str | None
    size: int  # in bytes, or 0 if it must be decoded first


def source_of(shop: Shop, given: Any, mips: Any, srgb: Any, format: Any, kind: Any, **options: Any) -> Source:
    name = options["name"] = check_name(options["name"])
    srgb = None if srgb is None else check_bool("srgb", srgb)
    _check(mips, format, kind, options)
    if callable(given):
        return Source(lambda: source_of(shop, given(), mips, srgb, format, kind, **options).load(), name, 0)
    if isinstance(given, list | tuple):
        raise TypeError(f"stream takes paths and arrays one at a time, not {shown(given)}.")
    if isinstance(given, str | os.PathLike):
        given = Path(given).absolute()  # the working folder may change before a loader gets to it
        name = options["name"] = name or given.name
    elif not is_raw(given):
        array = as_array(given)
        format = format if srgb is None else _encoded(array, srgb, format)
        load = partial(loading.from_array, shop, array, format, kind=kind, mips=mips or 1, **options)
        return Source(load, name, array.nbytes)
    elif not isinstance(given, bytes):
        given = memoryview(given)
    if format is not None or kind is not None:
        raise UsageError("format= and kind= describe an array. A file has its own, and srgb= says how to read it.")
    return Source(partial(loading.from_file, shop, given, mips, srgb, **options), name, 0)


def _check(mips: Any, format: Any, kind: Any, options: dict[str, Any]) -> None:
    check_bool("shared", options["shared"])
    if mips is not None and not isinstance(mips, bool | np.bool_):
        check_int("mips", mips, 1)
    if kind is not None:
        choose("kind", kind, KINDS)
    if (usage := options["usage"]) is not None:
        options["usage"] = check_names("usage", usage)
        check_flags("usage", options["usage"], USAGES)
    options["view_formats"] = as_list(options["view_formats"])
    for each in as_list(format) + options["view_formats"]:
        formats.info(each)


def _encoded(array: Array, srgb: bool, format: Any) -> Any:
    """The format that `srgb` asks for."""
    if format is not None and srgb != (formats.info(format).numeric == "srgb"):
        raise UsageError(f"srgb={srgb} contradicts format='{format}'. Leave one of them out.")
    if format is not None or not srgb:
        return format
    if array.dtype != np.uint8 or array.ndim < 3 or array.shape[-1] not in (3, 4):
        raise UsageError(f"srgb=True is for RGB or RGBA in uint8, not {array.shape} of {array.dtype}. Give format=.")
    return "r8g8b8a8_srgb"
