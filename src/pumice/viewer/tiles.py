"""Paints the demo's pictures: glazed tiles with geometric patterns.

A pattern takes x and y from −1 to 1 and gives two signed distances, negative inside: one for each of two inks.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pumice.viewer.scene import Array

SIZE = 256
Inks = tuple[Array, Array]


def _stripes(t: Array, period: float) -> Array:
    return np.asarray(abs(t - period * np.floor(t / period) - period / 2) - period / 4)


def _length(x: Array, y: Array) -> Array:
    return np.asarray(np.sqrt(x * x + y * y))


def _box(x: Array, y: Array) -> Array:
    return np.asarray(np.maximum(abs(x), abs(y)))


def _rainbow(x: Array, y: Array) -> Inks:
    r = _length(x + 1, y - 1)
    return np.maximum(_stripes(r, 0.52), r - 2.08), r - 0.65


def _target(x: Array, y: Array) -> Inks:
    r = _length(x, y)
    return abs(r - 0.62) - 0.14, r - 0.28


def _petals(x: Array, y: Array) -> Inks:
    x, y = abs(x), abs(y)
    return np.maximum(_length(x - 0.86, y), _length(x, y - 0.86)) - 0.86, _length(x, y) - 0.17


def _star(x: Array, y: Array) -> Inks:
    eight_points = np.minimum(_box(x, y), (abs(x) + abs(y)) * 0.7071)
    return abs(eight_points - 0.5) - 0.075, eight_points - 0.27


def _sunset(x: Array, y: Array) -> Inks:
    return np.maximum(_stripes(y - 0.07, 0.28), 0.1 - y), np.maximum(_length(x, y) - 0.66, y)


def _sparkle(x: Array, y: Array) -> Inks:
    r = _length(abs(x) - 1, abs(y) - 1)
    return 1 - r, r - 0.42


def _chevrons(x: Array, y: Array) -> Inks:
    t = (y + abs(x)) * 0.7071
    return _stripes(t, 0.47), np.asarray(abs(t) - 0.118)


def _dots(x: Array, y: Array) -> Inks:
    grid = _length(_stripes(x + 0.3, 0.6) + 0.15, _stripes(y + 0.3, 0.6) + 0.15) - 0.16
    margin = _box(x, y) > 0.9
    return grid + margin, _length(x, y) - 0.17


def _diamonds(x: Array, y: Array) -> Inks:
    t = (abs(x) + abs(y)) * 0.7071
    return _stripes(t + 0.05, 0.4), t - 0.26


PATTERNS: list[Callable[[Array, Array], Inks]] = [
    _star,
    _rainbow,
    _petals,
    _sunset,
    _diamonds,
    _target,
    _sparkle,
    _chevrons,
    _dots,
]


def paint(pattern: int, glaze: Sequence[str], framed: bool) -> Array:
    """One tile in sRGB. The glaze is its ground and its two inks, in hexadecimal."""
    ground, first, second = (np.array(list(bytes.fromhex(code)), np.float32)[:, None, None] for code in glaze)
    x = (np.arange(SIZE, dtype=np.float32) + 0.5) * (2 / SIZE) - 1
    y = x[:, None]
    strokes = list(zip(PATTERNS[pattern % len(PATTERNS)](x, y), (first, second), strict=True))
    if framed:
        strokes += [(0.86 - _box(x, y), ground), (0.955 - _box(x, y), second)]
    planes = ground
    for distance, ink in strokes:
        planes = planes + np.clip(0.5 - distance * (SIZE / 2.5), 0, 1) * (ink - planes)
    return np.dstack(list((planes + 0.5).astype(np.uint8)))
