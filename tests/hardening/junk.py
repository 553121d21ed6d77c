"""Values that a call should refuse, or at least survive."""

import decimal
import fractions
import itertools
import math
from pathlib import Path

import numpy as np


class Faulty:
    """Claims to be a number and an array, and is neither."""

    def __index__(self):
        return "three"

    def __array__(self, dtype=None, copy=None):
        return "an array"

    def __repr__(self):
        return "Faulty()"


def _frozen(array):
    array.flags.writeable = False
    return array


def _nested():
    itself = []
    itself.append(itself)
    return itself


NUMBERS = [0, 1, 2, 3, 7, 257, -1, -7, -(2**31) - 1, -(2**63), 2**40, 2**63, 2**64, 10**400, -(10**5000)]
NUMBERS += [True, False, 0.0, 0.5, -1.5, 1e39, math.nan, math.inf, -math.inf, 1j]
NUMBERS += [np.int8(-3), np.uint8(200), np.uint64(2**63), np.float16(2), np.float64("nan"), np.bool_(True)]
NUMBERS += [fractions.Fraction(1, 3), fractions.Fraction(10**400), decimal.Decimal("2")]

TEXTS = [
    "",
    " ",
    "\0",
    "\udc80",
    "图像",
    "x" * 5000,
    "{0} %s",
    "linear",
    "compute",
    "cube",
    "3d",
    "depth",
    "d32_sfloat",
]
TEXTS += [Path("absent"), b"", b"abc", bytes(16), bytearray(4), memoryview(bytes(32))[::2]]

CONTAINERS = [(), [], {}, set(), (None,), (1,), (0, 0), (-1, 4), (4, 4), (1.5, 2), (2, 2, 2), (1, 1, 1, 1), (1,) * 70]
CONTAINERS += [(2**40, 2**40), ("a", "b"), [[1, 2], [3]], [None, None], {"a": 1}, {1: 2}, {"a"}, range(3), _nested()]
CONTAINERS += [itertools.repeat("sampled")]
CONTAINERS += [slice(None), slice(2, 1), slice(0, 4, 2), slice("a", None), slice(-99, 2**70)]

ARRAYS = [np.zeros(shape, dtype) for shape in [(), (0,), (4,), (4, 4), (4, 4, 4)] for dtype in ("u1", "f4", "f8")]
ARRAYS += [np.zeros(4, dtype) for dtype in ("O", "U2", "?", "c8", ">u4", "M8[s]", "V4", [("a", "O")], [("a", "f4", 3)])]
ARRAYS += [np.arange(3), np.zeros((1,) * 9), np.zeros((4, 0, 4), "u1"), np.zeros(4, []), _frozen(np.zeros(16, "u1"))]
ARRAYS += [np.broadcast_to(np.uint8(1), (4, 4, 4)), np.zeros(17, "u1")[1:].view("f4"), np.ma.zeros(4, "f4")]
ARRAYS += [np.full(4, np.nan, "f4"), np.zeros((8, 8), "f4")[::-2, ::2]]

ANYTHING = [None, ..., object(), int, len, np.dtype("f4"), Faulty(), *NUMBERS, *TEXTS, *CONTAINERS, *ARRAYS]
EDGES = [2**16, 2**31 - 1, 2**31, 2**32 - 1, 2**32]
"""Legal as a size or a count, and then hours of work, so those arguments are spared them."""
