"""What can be streamed. The arguments are checked at the call, and the slow work is left for a loader."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pumice import formats
from pumice.arguments import check_bool
from pumice.arrays import Array, as_array, is_pillow, is_raw
from pumice.commands.transfer import loading
from pumice.commands.transfer.builtins import Builtins
from pumice.commands.transfer.loading import Load
from pumice.errors import UsageError, shown
from pumice.resources import conversions
from pumice.resources.image_creation import ImageOptions


class Source(NamedTuple):
    load: Callable[[], Load]
    name: str | None
    size: int  # in bytes, or 0 if it must be decoded first


def source_of(builtins: Builtins, given: Any, srgb: Any, channels: Any, format: Any, options: ImageOptions) -> Source:
    srgb = None if srgb is None else check_bool("srgb", srgb)
    if channels is not None and not isinstance(channels, str):
        raise TypeError(f"channels takes the name of a layer or channel, not {shown(channels)}.")
    if format is not None:
        formats.info(format)
    if callable(given):
        return Source(lambda: source_of(builtins, given(), srgb, channels, format, options).load(), options.name, 0)
    if isinstance(given, list | tuple):
        raise TypeError(f"stream takes paths and arrays one at a time, not {shown(given)}.")

    if is_pillow(given):  # its file is decoded on a loader
        if format is None and srgb is not None and conversions.default_format(given):
            format = "r8g8b8a8_srgb" if srgb else "r8g8b8a8_unorm"
        return Source(partial(loading.from_array, builtins, given, format, options), options.name, 0)
    if isinstance(given, str | os.PathLike):
        given = Path(given).absolute()  # the working folder may change before a loader gets to it
        options.name = options.name or given.name
    elif not is_raw(given):
        array = as_array(given)
        if channels is not None:
            raise UsageError("channels= names a layer of an EXR file. To pick the channels of an array, slice it.")
        format = format if srgb is None else _encoded(array, srgb, format)
        return Source(partial(loading.from_array, builtins, array, format, options), options.name, array.nbytes)
    elif not isinstance(given, bytes):
        given = memoryview(given)
    if format is not None or options.kind >= 0:
        raise UsageError("format= and kind= describe an array. A file has its own, and srgb= says how to read it.")
    return Source(partial(loading.from_file, builtins, given, srgb, channels, options), options.name, 0)


def _encoded(array: Array, srgb: bool, format: Any) -> Any:
    """The format that `srgb` asks for."""
    if format is not None and srgb != (formats.info(format).numeric == "srgb"):
        raise UsageError(f"srgb={srgb} contradicts format='{format}'. Leave one of them out.")
    if format is not None or not srgb:
        return format
    if array.dtype != np.uint8 or array.ndim < 3 or array.shape[-1] not in (3, 4):
        raise UsageError(f"srgb=True is for RGB or RGBA in uint8, not {array.shape} of {array.dtype}. Give format=.")
    return "r8g8b8a8_srgb"
