"""Transfer functions. A curve takes stored values from 0 to 1 to linear light."""

from collections.abc import Callable
from functools import partial

import numpy as np

from pumice.files.texels import srgb_to_linear
from pumice.files.texture import Array

Curve = Callable[[Array], Array]

SRGB: Curve = srgb_to_linear
LINEAR: Curve = np.asarray


def gamma(exponent: float) -> Curve:
    """A power law. Writers give 2.2 when they mean sRGB."""
    if 2.1 < exponent < 2.5:
        return SRGB
    return LINEAR if 0.95 < exponent < 1.05 else partial(_power, exponent)


def _power(exponent: float, values: Array) -> Array:
    return np.asarray(np.maximum(values, 0) ** exponent)


def pq(values: Array) -> Array:
    """BT.2100's perceptual quantiser, with 1 at the reference white of 203 cd/m²."""
    root = np.clip(values, 0, 1).astype(np.float64) ** (32 / 2523)
    light = (np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return np.asarray(light * (10_000 / 203))


def hlg(values: Array) -> Array:
    """BT.2100's hybrid log-gamma as scene light, with 1 at the reference white of 75%."""
    values = np.clip(values, 0, 1)
    light = np.where(values <= 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return np.asarray(light / 0.26496256)


# The transfer characteristics of ITU-T H.273, which PNG and AVIF use. Viewers show the video curves as sRGB.
CICP: dict[int, Curve] = {**dict.fromkeys((1, 4, 6, 7, 13, 14, 15), SRGB), 5: gamma(2.8), 8: LINEAR, 16: pq, 18: hlg}
