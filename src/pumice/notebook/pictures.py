"""The picture that a notebook shows of an image, a view or a region."""

from __future__ import annotations

import html
import math
from dataclasses import dataclass, replace

import numpy as np

from pumice import files
from pumice.arrays import Array
from pumice.commands.command_list import Commands
from pumice.commands.transfer.builtins import Builtins
from pumice.errors import UsageError
from pumice.files import picture_writer
from pumice.files.texels import SLOTS, fields, swizzled
from pumice.formats import for_array, info
from pumice.interop.shades import GREYS, data_channels, unit_of
from pumice.pipelines.factory import PipelineFactory
from pumice.resources.image import View
from pumice.resources.image_creation import ImageOptions, new_image
from pumice.resources.resource import box_of, submitter_of
from pumice.resources.texels import Texels, texture_of

LARGEST, SMALLEST = 2048, 128  # pixels along the picture's longer side
STRIP = 16  # rows for a 1D image
MOST_TILES = 64
BAR = "display:inline-block;width:8em;height:.8em;border:1px solid gray"
Range = tuple[float, float]


@dataclass(frozen=True)
class Legend:
    """The numbers at the two ends of a picture's colours."""

    low: float
    high: float
    colors: Array
    note: str

    def text(self) -> str:
        return f"from {self._ends()[0]} to {self._ends()[1]}{self.note}"

    def html(self) -> str:
        stops = ",".join(f"#{bytes(color).hex()}" for color in self.colors[::15])
        style = f"{BAR};background:linear-gradient(90deg,{stops})"
        low, high = self._ends()
        return f'<div>{low} <span style="{style}"></span> {high}{html.escape(self.note)}</div>'

    def _ends(self) -> tuple[str, str]:
        """With as many digits as tell them apart."""
        if isinstance(self.low, int):
            return str(self.low), str(self.high)
        digits = next(
            (count for count in range(5, 18) if f"{self.low:.{count - 1}g}" != f"{self.high:.{count - 1}g}"), 5
        )
        return f"{self.low:.{digits}g}", f"{self.high:.{digits}g}"


@dataclass(frozen=True)
class Picture:
    texture: files.Texture
    legend: Legend | None

    def png(self) -> bytes:
        return files.encode_png(self.texture)

    def jpeg(self) -> bytes:
        return picture_writer.encode(self.texture, "jpeg", 90)


def picture_of(texels: Texels, range: Range | None = None, colors: Array | None = None) -> Picture:
    """The first mip, with layers, faces or slices side by side. Of very many, it shows an even choice."""
    count = box_of(texels).grid[0]
    tiles = min(count, MOST_TILES)
    columns = 1 if len(texels.size) == 1 else 3 if tiles == 6 else math.ceil(math.sqrt(tiles))
    side = LARGEST // columns
    channels = data_channels(info(texels.format), texels.swizzle, range is not None or colors is not None)
    if colors is not None and channels != 1:
        raise UsageError(f"cmap colours one channel, and {texels!r} has {channels}.")
    if not channels and isinstance(texels, View) and len(texels.size) < 3:  # a smaller mip would hide data's extremes
        while texels.mips > 1 and max(texels.size) > side:
            texels = texels.view(mip=slice(1, None))
    texture = replace(texture_of(_readable(texels, not channels), everything=False), swizzle=texels.swizzle, cube=False)
    texture = files.decode(replace(texture, size=(*texture.size[:2], 1), dimensions=2, layers=count))
    texture, legend = _shaded(texture, range, colors) if channels else (texture, None)
    if tiles < count:
        chosen = np.linspace(0, count - 1, tiles).round().astype(int)
        texture = replace(texture, layers=tiles, levels=[texture.levels[0][chosen]])
    if (scale := side / max(texture.size)) < 1:
        texture = files.resize(texture, *(max(1, round(length * scale)) for length in texture.size[:2]))
    sheet = _sheet(texture.levels[0], columns)
    if (zoom := -(-SMALLEST // max(sheet.shape[:2]))) > 1 or len(texels.size) == 1:
        sheet = sheet.repeat(STRIP if len(texels.size) == 1 else zoom, axis=0).repeat(zoom, axis=1)
    return Picture(replace(texture, size=(sheet.shape[1], len(sheet), 1), layers=1, levels=[sheet[None]]), legend)


def _readable(texels: Texels, is_color: bool) -> Texels:
    """Resolves samples, and encodes light as sRGB, which a blit does many times faster than the host."""
    submitter, format = submitter_of(texels), info(texels.format)
    is_light = is_color and format.numeric in ("sfloat", "ufloat") and texels.swizzle == "rgba"
    blits = is_light and submitter.support.allows(format, "blit_src")
    if texels.samples == 1 and not blits:
        return texels
    size, layers = texels.size, texels.layers
    with Commands(Builtins(PipelineFactory(submitter)), "graphics", None) as cmd:
        if texels.samples > 1:
            cmd.resolve(texels, texels := new_image(submitter, size, format.format, ImageOptions(layers=layers)))
        if blits:
            encoded = new_image(submitter, size, "r8g8b8a8_srgb", ImageOptions(layers=layers))
            cmd.blit(texels, encoded, filter="nearest")
    return encoded if blits else texels


def _shaded(texture: files.Texture, range: Range | None, colors: Array | None) -> tuple[files.Texture, Legend]:
    """Spreads a range of the numbers that `read` gives from black to white, or over the colours."""
    format, values = texture.format, texture.levels[0]
    if format.packed or not format.is_color or format.channels > 1:
        format = format.twin or format if format.numeric == "srgb" else format
        slots = sorted({SLOTS[letter] for letter, _, _ in fields(format)} - {3})
        values = swizzled(files.to_float(values, format), texture.swizzle)[..., slots] * unit_of(format)
    least, greatest, note = _extremes(values)
    if format.is_integer and not range:
        least, greatest = int(least), int(greatest)
    low, high = range or (least, greatest)
    if range:
        note = f" (its values are from {least:.5g} to {greatest:.5g}){note}"
    legend = Legend(low, high, GREYS if colors is None else colors, note)
    if low == high:
        low, high = 0, unit_of(format)
    exact = values.dtype.itemsize < 4 or (values.dtype == np.float32 and 1e-30 < abs(high - low) < 1e30)
    with np.errstate(all="ignore"):
        shades: Array = np.subtract(values, low, dtype=np.float32 if exact else np.float64)
        shades *= 255 / (high - low)
        codes = np.rint(np.fmin(np.fmax(shades, 0, out=shades), 255, out=shades), out=shades).astype(np.uint8)
    if colors is not None:
        words = np.pad(colors, [(0, 0), (0, 1)], constant_values=255).view(np.uint32)[:, 0]
        codes = words.take(codes).view(np.uint8)
    return replace(texture, format=for_array(codes.dtype, codes.shape[-1]), levels=[codes], swizzle="rgba"), legend


def _extremes(values: Array) -> tuple[float, float, str]:
    """Those of the finite values, and a note of the others."""
    values = values.astype(np.float32) if values.dtype == np.float16 else values  # numpy is slow with those
    least, greatest = values.min().item(), values.max().item()
    if math.isfinite(least) and math.isfinite(greatest):
        return least, greatest, ""
    finite = values[np.isfinite(values)]
    counts = {"NaN": np.isnan(values).sum(), "infinite": np.isinf(values).sum()}
    note = "".join(f", {count:,} {kind}" for kind, count in counts.items() if count)
    return (finite.min().item(), finite.max().item(), note) if finite.size else (0, 0, note)


def _sheet(tiles: Array, columns: int) -> Array:
    count, height, width, channels = tiles.shape
    rows = -(-count // columns)
    padded = np.pad(tiles, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)]) if count % columns else tiles
    return padded.reshape(rows, columns, height, width, channels).swapaxes(1, 2).reshape(rows * height, -1, channels)
