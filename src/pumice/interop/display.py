"""The picture that a notebook shows of an image, a view or a region."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pumice import files
from pumice.arrays import Array
from pumice.commands.command_list import Commands
from pumice.commands.transfer.builtins import Builtins
from pumice.files.texels import SLOTS, fields
from pumice.formats import info
from pumice.pipelines.factory import PipelineFactory
from pumice.resources.image import View
from pumice.resources.image_creation import ImageOptions, new_image
from pumice.resources.resource import box_of, submitter_of
from pumice.resources.texels import Texels, texture_of

LARGEST, SMALLEST = 2048, 128  # pixels along the picture's longer side
STRIP = 16  # rows for a 1D image
MOST_TILES = 64


def png(texels: Texels) -> bytes:
    """The first mip, with layers, faces or slices side by side. Of very many, it shows an even choice."""
    count = box_of(texels).grid[0]
    tiles = min(count, MOST_TILES)
    columns = 1 if len(texels.size) == 1 else 3 if tiles == 6 else math.ceil(math.sqrt(tiles))
    side = LARGEST // columns
    while (
        isinstance(texels, View) and texels.mips > 1 and max(texels.size[:2]) > side and texels.size[2:] in ((), (1,))
    ):
        texels = texels.view(mip=slice(1, None))
    texture = replace(texture_of(_resolved(texels), everything=False), swizzle=texels.swizzle, cube=False)
    texture.levels = [texture.levels[0][np.linspace(0, count - 1, tiles).round().astype(int)]]
    texture = _stretched(files.decode(replace(texture, size=(*texture.size[:2], 1), dimensions=2, layers=tiles)))
    if (scale := side / max(texture.size)) < 1:
        texture = files.resize(texture, *(max(1, round(length * scale)) for length in texture.size[:2]))
    sheet = _sheet(texture.levels[0], columns)
    zoom = -(-SMALLEST // max(sheet.shape[:2]))
    sheet = sheet.repeat(STRIP if len(texels.size) == 1 else zoom, axis=0).repeat(zoom, axis=1)
    return files.encode_png(replace(texture, size=(sheet.shape[1], len(sheet), 1), layers=1, levels=[sheet[None]]))


def _resolved(texels: Texels) -> Texels:
    if texels.samples == 1:
        return texels
    submitter = submitter_of(texels)
    plain = new_image(submitter, texels.size, texels.format, ImageOptions(layers=texels.layers))
    with Commands(Builtins(PipelineFactory(submitter)), "graphics", None) as cmd:
        cmd.resolve(texels, plain)
    return plain


def _stretched(texture: files.Texture) -> files.Texture:
    """Depths and integers have no brightness of their own, so their range is spread from black to white."""
    format = texture.format
    if format.is_color and not format.is_integer and not format.numeric.endswith("scaled"):
        return texture
    slots = sorted({SLOTS[letter] for letter, _, _ in fields(format)} - {3})
    values = np.nan_to_num(files.to_float(texture.levels[0], format)[..., slots].astype(np.float64))
    low, high = values.min(), values.max()
    values = (values - low) / (high - low) if high > low else np.clip(values, 0, 1)
    plain = info("".join(f"{letter}8" for letter in "rgb"[: len(slots)]) + "_unorm")
    return replace(texture, format=plain, levels=[np.rint(values * 255).astype(np.uint8)])


def _sheet(tiles: Array, columns: int) -> Array:
    count, height, width, channels = tiles.shape
    rows = -(-count // columns)
    padded = np.pad(tiles, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    return padded.reshape(rows, columns, height, width, channels).swapaxes(1, 2).reshape(rows * height, -1, channels)
