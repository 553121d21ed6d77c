"""Speaks IPython's protocols: bundles of MIME types for a cell's result, and displays that can be updated."""

from __future__ import annotations

import base64
import math
import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from pumice.errors import Error, UnsupportedError, ValidationError
from pumice.interop.shades import check_range, color_table
from pumice.notebook.pictures import Picture, picture_of
from pumice.resources.buffer import Buffer
from pumice.resources.texels import Texels

T = TypeVar("T")
Bundle = dict[str, str]
MOST_NUMBERS, MOST_BYTES = 48, 4096  # that are shown of a buffer
INTERVAL = 1 / 60  # seconds between updates, since nothing else keeps a loop from flooding the browser


class Display:
    """Two outputs, for a picture and its legend, that can be brought up to date."""

    def __init__(self, texels: Texels, range: Any, cmap: Any) -> None:
        try:
            from IPython import display, get_ipython
        except ImportError:
            raise UnsupportedError("show needs a notebook: pip install notebook. Elsewhere, use save.") from None
        self._texels, self._range = texels, check_range(range)
        self._colors = None if cmap is None else color_table(cmap)
        picture = picture_of(texels, self._range, self._colors)
        self._shell, self._due = get_ipython(), 0.0
        self._lossy: Picture | None = None
        self._legend = _legend(picture)
        self._outputs = [display.DisplayHandle(), display.DisplayHandle()]
        self._outputs[0].display(self._bundle("png", picture.png()), raw=True)
        if self._legend:
            self._outputs[1].display(self._legend, raw=True)

    def update(self) -> None:
        """It is a JPEG until the cell ends, since a PNG takes too long."""
        picture = picture_of(self._texels, self._range, self._colors)
        bundle = self._bundle("jpeg", picture.jpeg())
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + INTERVAL
        self._outputs[0].update(bundle, raw=True)
        if (legend := _legend(picture)) != self._legend:
            self._legend = legend
            self._outputs[1].update(legend, raw=True)
        if self._shell is not None:
            if self._lossy is None:
                self._shell.events.register("post_run_cell", self._sharpen)
            self._lossy = picture

    def __repr__(self) -> str:
        return f"<Display of {self._texels!r}>"

    def _ipython_display_(self) -> None:
        """It is on display already."""

    def _sharpen(self, result: object) -> None:
        self._shell.events.unregister("post_run_cell", self._sharpen)
        picture, self._lossy = self._lossy, None
        if picture:
            self._outputs[0].update(self._bundle("png", picture.png()), raw=True)

    def _bundle(self, kind: str, data: bytes) -> Bundle:
        return {"text/plain": repr(self._texels), f"image/{kind}": base64.b64encode(data).decode()}


def png(texels: Texels) -> bytes | None:
    return _if_readable(lambda: picture_of(texels).png())


def image_bundle(texels: Texels, include: Collection[str] | None) -> Bundle | None:
    """A result is one output, so only HTML can hold both a picture and its legend."""
    if (include and "image/png" not in include) or not (picture := _if_readable(lambda: picture_of(texels))):
        return None
    bundle = {"text/plain": repr(texels), "image/png": base64.b64encode(picture.png()).decode()}
    if picture.legend:
        bundle["text/plain"] += f"\n{picture.legend.text()}"
        bundle["text/html"] = f'<img src="data:image/png;base64,{bundle["image/png"]}">{picture.legend.html()}'
    return bundle


def buffer_bundle(buffer: Buffer) -> Bundle | None:
    """It reads only the rows that it shows."""
    item, row = buffer.dtype.itemsize, math.prod(buffer.shape[1:])
    most = min(MOST_NUMBERS // len(buffer.dtype.names or " "), MOST_BYTES // item) or 1
    count = min(buffer.size // item, most // row * row or most)
    if (values := _if_readable(lambda: buffer[: count * item].read(dtype=buffer.dtype))) is None:
        return None
    values = values if count % row else values.reshape(-1, *buffer.shape[1:])
    rest = f"\n... and {left:,} more" if (left := buffer.size // item - count) else ""
    return {"text/plain": f"{buffer!r}\n{np.array2string(values, threshold=MOST_NUMBERS)}{rest}"}


def _legend(picture: Picture) -> Bundle | None:
    return {"text/plain": picture.legend.text(), "text/html": picture.legend.html()} if picture.legend else None


def _if_readable(read: Callable[[], T]) -> T | None:
    """What is closed, mapped or in an open list is shown as text."""
    try:
        return read()
    except ValidationError:
        raise
    except Error:
        return None
