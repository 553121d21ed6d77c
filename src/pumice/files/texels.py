"""Texels as stored, and the RGBA values that a shader sees in them.

`to_float` and `from_float` are a numpy model of Vulkan's texel conversions for every uncompressed format. sRGB is
decoded to linear light, integers keep their value, depth or stencil is red, and what a format lacks is (0, 0, 0, 1).
"""

from functools import cache

import numpy as np

from pumice.errors import UsageError
from pumice.files.texture import Array, format_of
from pumice.formats import FormatInfo

SIGNED = ("snorm", "sscaled", "sint")
SHARED_EXPONENT = "e5b9g9r9_ufloat_pack32"
HALF_MAX = 65504
SLOTS = {"R": 0, "G": 1, "B": 2, "A": 3, "D": 0, "S": 0}


@cache
def fields(format: FormatInfo) -> tuple[tuple[str, int, int], ...]:
    """The letter, first bit and width of each channel, from the lowest bit up. Stencil beside depth is left out."""
    components = format.components[::-1] if format.packed else format.components[: format.channels]
    widths = [bits for _, bits in components]
    return tuple((letter, sum(widths[:index]), bits) for index, (letter, bits) in enumerate(components))


@cache
def precision(format: FormatInfo) -> int:
    """The bits of the widest channel."""
    return max(bits for _, _, bits in fields(format))


def masks_of(format: FormatInfo) -> tuple[int, int, int, int]:
    """The bits of red, green, blue and alpha in a little-endian texel."""
    masks = {letter: ((1 << bits) - 1) << first for letter, first, bits in fields(format)}
    return masks.get("R", 0), masks.get("G", 0), masks.get("B", 0), masks.get("A", 0)


def masks_fit(masks: tuple[int, ...], bits: int) -> bool:
    """Whether each is one run of a texel's bits. Adding its lowest bit to a run clears it."""
    return any(masks) and not max(masks) >> bits and not any(mask & (mask + (mask & -mask)) for mask in masks)


def from_masks(stored: Array, masks: tuple[int, ...]) -> Array:
    """RGBA of 8 bits, or of 16 if a field needs that, from bit fields anywhere in `[..., bytes]` texels."""
    words = np.zeros((*stored.shape[:-1], 4), np.uint8)
    words[..., : stored.shape[-1]] = stored
    dtype = np.dtype("u1" if max(map(int.bit_count, masks)) <= 8 else "u2")
    top = np.iinfo(dtype).max
    texels = np.full(words.shape, (0, 0, 0, top), dtype)
    for index, mask in enumerate(masks):
        if mask.bit_count() == 8 == 8 * dtype.itemsize and not mask.bit_length() % 8:
            texels[..., index] = words[..., mask.bit_length() // 8 - 1]
        elif mask:
            texels[..., index] = np.rint((words.view("<u4")[..., 0] & np.uint32(mask)) * (top / mask))
    return texels


def every_code(format: FormatInfo) -> Array:
    """A texel for each bit pattern of a channel of 8 or 16 bits, with that pattern in every channel."""
    size = format.dtype.itemsize
    return np.arange(1 << 8 * size, dtype=f"u{size}").view(format.dtype)[:, None].repeat(format.channels, axis=1)


def srgb_to_linear(values: Array) -> Array:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def linear_to_srgb(values: Array) -> Array:
    values = np.clip(values, 0, 1)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)


LINEAR_OF_CODE = srgb_to_linear(np.arange(256) / 255).astype(np.float32)


def to_float(texels: Array, format: FormatInfo | str) -> Array:
    """`[..., format.channels]` texels as `[..., 4]` values: float32, or float64 where that would lose bits."""
    format, texels = _uncompressed(format), np.asarray(texels)
    if texels.shape[-1:] != (format.channels,) or texels.dtype != format.dtype:
        raise UsageError(
            f"Texels of {format} are [..., {format.channels}] of {format.dtype}, not {texels.shape} of {texels.dtype}."
        )
    exact = precision(format) <= (32 if format.numeric == "sfloat" else 16)
    rgba: Array = np.zeros((*texels.shape[:-1], 4), np.float32 if exact else np.float64)
    rgba[..., 3] = 1
    for index, (letter, first, bits) in enumerate(fields(format)):
        if letter == "E":
            rgba[..., :3] *= np.exp2((texels >> first).astype(np.float32) - 24)
            continue
        code = _field(texels[..., 0], first, bits, format) if _in_word(format) else texels[..., index]
        with np.errstate(invalid="ignore"):  # Arm complains of widening a signalling NaN
            rgba[..., SLOTS[letter]] = _value(code, bits, letter, format)
    return rgba


def from_float(rgba: Array, format: FormatInfo | str) -> Array:
    """`[..., 4]` values as `[..., format.channels]` texels, rounded to nearest and clamped to the format's range."""
    format, rgba = _uncompressed(format), np.asarray(rgba)
    if rgba.shape[-1:] != (4,) or rgba.dtype.kind not in "buif":
        raise UsageError(f"RGBA values are [..., 4] of numbers, not {rgba.shape} of {rgba.dtype}.")
    if format.format == SHARED_EXPONENT:
        return _share_exponent(rgba[..., :3])
    texels = np.zeros((*rgba.shape[:-1], format.channels), format.dtype)
    for index, (letter, first, bits) in enumerate(fields(format)):
        with np.errstate(over="ignore", invalid="ignore"):  # too large a float becomes infinite, as on a GPU
            code = _code(rgba[..., SLOTS[letter]].astype(np.float64), bits, letter, format)
            if _in_word(format):
                texels[..., 0] |= ((code.astype(np.int64) & ((1 << bits) - 1)) << first).astype(format.dtype)
            else:
                texels[..., index] = code
    return texels


def swizzled(rgba: Array, swizzle: str) -> Array:
    if swizzle == "rgba":
        return rgba
    return pick(rgba, "rgba", swizzle, 1)


def pick(texels: Array, have: str, want: str, one: float) -> Array:
    """The channels `want` of texels whose channels are `have`. A missing colour is 0, and a missing alpha `one`."""
    picked = np.empty((*texels.shape[:-1], len(want)), texels.dtype)
    if have == "rgb" and want == "rgba" and texels.dtype == np.uint8 and one == 255 and texels.flags.c_contiguous:
        # Most pictures come this way. Reading a word at every third byte is one pass over them in place of four.
        words = picked.reshape(-1).view("<u4")
        np.bitwise_or(np.ndarray(len(words) - 1, "<u4", texels, strides=3), np.uint32(0xFF000000), out=words[:-1])
        picked.reshape(-1)[-4:] = (*texels.reshape(-1)[-3:], one)
        return picked
    for index, letter in enumerate(want):
        picked[..., index] = texels[..., have.index(letter)] if letter in have else one if letter in "a1" else 0
    return picked


def _uncompressed(format: FormatInfo | str) -> FormatInfo:
    format = format_of(format)
    if format.compression:
        raise UsageError(f"{format} holds blocks, not texels. Use files.decode or files.convert on the texture.")
    return format


def _in_word(format: FormatInfo) -> bool:
    """Whether channels are bit fields. The top byte of 24-bit depth is undefined, so that is one too."""
    return bool(format.packed) or precision(format) == 24


def _field(words: Array, first: int, bits: int, format: FormatInfo) -> Array:
    code = ((words >> first) & ((1 << bits) - 1)).astype(np.int32)
    sign = 1 << (bits - 1) if format.numeric in SIGNED else 0
    return np.asarray((code ^ sign) - sign)


def _value(code: Array, bits: int, letter: str, format: FormatInfo) -> Array:
    match format.numeric:
        case "srgb" if letter != "A":
            return LINEAR_OF_CODE.take(code)
        case "unorm" | "srgb":
            return np.asarray(code / (2**bits - 1))
        case "snorm":
            return np.asarray(np.maximum(code / (2 ** (bits - 1) - 1), -1))
        case "ufloat" if format.format != SHARED_EXPONENT:  # a half without its sign and its last bits
            return np.asarray(code << (15 - bits), np.uint16).view(np.float16)
    return code


def _code(values: Array, bits: int, letter: str, format: FormatInfo) -> Array:
    if format.numeric == "sfloat":
        return values
    if format.numeric == "ufloat":
        return _small_float(values, bits - 5)
    values = np.nan_to_num(values)
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if format.numeric in SIGNED else (0, 2**bits - 1)
    if format.numeric == "srgb" and letter != "A":
        values = linear_to_srgb(values)
    if format.numeric in ("unorm", "snorm", "srgb"):
        values = np.clip(values, -1, 1) * high
    # As a float, the largest 64-bit integer rounds up and out of range.
    return np.asarray(np.clip(np.rint(values), low, high if bits < 64 else np.nextafter(float(high), 0)))


def _small_float(values: Array, mantissa: int) -> Array:
    """The bits of an unsigned float with five bits of exponent."""
    infinity = 31 << mantissa
    finite = np.clip(np.nan_to_num(values), 0, 65536)
    exponent = np.frexp(np.maximum(finite, 2.0**-14))[1] - 1
    code = np.minimum(((exponent + 14) << mantissa) + np.rint(np.ldexp(finite, mantissa - exponent)), infinity - 1)
    return np.select([np.isnan(values), values == np.inf], [infinity + 1, infinity], code)


def _share_exponent(rgb: Array) -> Array:
    """The "RGB to Shared Exponent Conversion" of the Vulkan specification."""
    rgb = np.clip(np.nan_to_num(rgb.astype(np.float64)), 0, 65408)
    largest = rgb.max(axis=-1, keepdims=True)
    exponent = np.frexp(np.maximum(largest, 2.0**-16))[1] + 15
    exponent += np.floor(np.ldexp(largest, 24 - exponent) + 0.5) == 512
    mantissas = np.floor(np.ldexp(rgb, 24 - exponent) + 0.5).astype(np.int64)
    words = (mantissas << [0, 9, 18]).sum(axis=-1, keepdims=True) | exponent.astype(np.int64) << 27
    return np.asarray(words, np.uint32)
