"""TIFF, through tifffile, which gives samples as they are stored. Their meaning comes from the tags here."""

import io
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from pumice.errors import Error, UnsupportedError
from pumice.files.curves import LINEAR, SRGB
from pumice.files.pictures.metadata import profile_curve
from pumice.files.pictures.picture import XYZ_TO_RGB, Picture, check_claim, damaged, from_inks, looked_up, widened
from pumice.files.texels import linear_to_srgb
from pumice.files.texture import Array, check_bytes

COLOUR_SAMPLES = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB), 3),
    PHOTOMETRIC.LOGL: 1,
    PHOTOMETRIC.LOGLUV: 3,
    PHOTOMETRIC.SEPARATED: 4,
}

# To linear sRGB from CIE XYZ as shares of the D50 white, with Bradford's adaptation.
D50_TO_RGB = np.array([(3.0218, -1.6169, -0.4049), (-0.9437, 1.9161, 0.0276), (0.0694, -0.2290, 1.1596)], np.float32)


_decoding = ContextVar("decoding", default=False)


def read(data: bytes) -> Picture:
    with _our_errors(), tifffile.TiffFile(io.BytesIO(data)) as file:
        page: Any = file.pages.first
        _check(page, data)
        orientation = int(page.tags.valueof("Orientation", 1))
        if page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV):
            return Picture(_from_logarithms(imagecodecs.tiff_decode(data)), LINEAR, orientation)
        converted = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
        if page.compression == COMPRESSION.OJPEG or (page.photometric == PHOTOMETRIC.YCBCR and not converted):
            # libtiff upsamples and converts these. It also mirrors for the orientation, but never transposes.
            rgba = imagecodecs.tiff_decode(data, asrgb=True)
            return Picture(rgba, None, {5: 5, 6: 7, 7: 5, 8: 7}.get(orientation, 1))
        samples = _samples(page)
        count = COLOUR_SAMPLES[page.photometric]
        pixels = _colour(samples[..., :count], page)
        if (alpha := _alpha(page, count)) is not None:
            opacity = _full_range(samples[..., alpha, None], page)
            if opacity.itemsize > pixels.itemsize:  # beside a palette
                opacity = (opacity >> 8).astype(pixels.dtype)
            pixels = np.concatenate([pixels, opacity], axis=2)
        lab = page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
        curve = SRGB if lab else profile_curve(page.iccprofile) if page.iccprofile else None
        return Picture(pixels, LINEAR if pixels.dtype.kind == "f" else curve, orientation)


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except (NotImplementedError, ImportError) as error:
        raise UnsupportedError(f"it is a kind of TIFF that can't be decoded ({error})") from None
    except Exception as error:  # a damaged tag can have any type, so tifffile can raise anything
        raise damaged(error) from None


def _check(page: Any, data: bytes) -> None:
    model, compression = (getattr(value, "name", value) for value in (page.photometric, page.compression))
    if page.parent.is_dng:
        raise UnsupportedError("it is a camera's raw picture (DNG). Develop it first")
    if page.imagedepth > 1:
        raise UnsupportedError("it is a 3D TIFF. Use KTX2")
    if page.samplesperpixel < COLOUR_SAMPLES.get(page.photometric, math.inf) or page.tags.valueof("InkSet", 1) != 1:
        raise UnsupportedError(
            f"it is a TIFF of {page.samplesperpixel} samples in colour model {model}. Save it as RGB"
        )
    if page.compression not in tifffile.TIFF.DECOMPRESSORS and not str(compression).startswith("SGILOG"):
        raise UnsupportedError(f"it is a TIFF with compression {compression}. Save it with LZW or Deflate")
    if page.dtype is None or page.dtype.kind == "c":
        raise UnsupportedError(f"it is a TIFF of {page.bitspersample}-bit samples in format {int(page.sampleformat)}")
    check_claim(page.imagewidth, page.imagelength, max(page.samplesperpixel, 4) * page.dtype.itemsize, data)
    check_bytes(math.prod(page.chunks) * page.dtype.itemsize, len(data))
    ends = [start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if len(ends) < math.prod(page.chunked) or (page.compression != COMPRESSION.NONE and max(ends) > len(data)):
        raise damaged("some of its strips or tiles are missing")


def _samples(page: Any) -> Array:
    token = _decoding.set(True)
    try:
        planes: Array = page.asarray(squeeze=False, maxworkers=1, out=np.zeros(page.shaped, page.dtype))[:, 0]
    finally:
        _decoding.reset(token)
    return np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)


def _refuse_padding(record: logging.LogRecord) -> bool:
    """tifffile pads a strip that decodes short, and tells only its log."""
    if _decoding.get() and record.levelno >= logging.ERROR:
        raise damaged("a strip or tile ends early")
    return True


logging.getLogger("tifffile").addFilter(_refuse_padding)


def _alpha(page: Any, colours: int) -> int | None:
    """The first extra sample that is alpha. Old writers leave the tag out."""
    if not page.extrasamples:
        return colours if page.samplesperpixel > colours else None
    first = page.samplesperpixel - len(page.extrasamples)
    return next((first + index for index, kind in enumerate(page.extrasamples) if kind in (1, 2)), None)


def _full_range(samples: Array, page: Any) -> Array:
    if samples.dtype.kind not in "bu" or samples.itemsize > 2:
        return samples
    codes = samples.astype(np.uint8) if samples.dtype == bool else samples
    return widened(codes, (1 << page.bitspersample) - 1) if isinstance(page.bitspersample, int) else codes


def _colour(samples: Array, page: Any) -> Array:
    """Grey or RGB."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = page.colormap.T
        # A palette has 16 bits, but old writers fill only the low 8.
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        return looked_up(palette, samples[..., 0].view(f"u{samples.itemsize}"))
    samples = _full_range(samples, page)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        return 1 - samples if samples.dtype.kind == "f" else ~samples
    if page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        if samples.dtype not in (np.uint8, np.uint16):
            raise UnsupportedError(f"it is a {page.photometric.name} TIFF of {samples.dtype}. Save it as RGB")
        if page.photometric == PHOTOMETRIC.SEPARATED:
            return from_inks(~samples)
        return _from_lab(samples, signed=page.photometric == PHOTOMETRIC.CIELAB)
    return samples


def _from_logarithms(decoded: Array) -> Array:
    """libtiff gives LogLuv as CIE XYZ, and LogL as its codes."""
    if decoded.dtype == np.int16:
        return np.asarray(np.exp2((decoded + np.float32(0.5)) / 256 - 64) * (decoded > 0))
    return np.asarray(decoded @ XYZ_TO_RGB.T)


def _from_lab(samples: Array, signed: bool) -> Array:
    top = np.iinfo(samples.dtype).max
    half = (top + 1) // 2
    a, b = (((samples[..., index] ^ (half * signed)).astype(np.float32) - half) * (128 / half) for index in (1, 2))
    y = (samples[..., 0] * np.float32(100 / top) + 16) / 116
    roots = np.stack([y + a / 500, y, y - b / 200], axis=-1)
    xyz = np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * (108 / 841))
    return np.asarray(np.rint(linear_to_srgb(xyz @ D50_TO_RGB.T) * top), samples.dtype)


def encode(pixels: Array, quality: int | None) -> bytes:
    file, channels = io.BytesIO(), pixels.shape[2]
    tifffile.imwrite(
        file,
        pixels[..., 0] if channels == 1 else pixels,
        photometric="rgb" if channels > 2 else "minisblack",
        planarconfig="contig",
        extrasamples=None if channels % 2 else ["unassalpha"],
        compression="adobe_deflate",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
        maxworkers=1,
    )
    return file.getvalue()
