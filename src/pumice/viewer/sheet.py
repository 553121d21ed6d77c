"""Lays out a texture file: a cell for each layer, face or slice, with mip 0 on the left and the rest beside it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

import pumice
from pumice import files
from pumice.formats import FormatInfo, info, mip_size
from pumice.viewer.renderer import SHADERS
from pumice.viewer.scene import Array

MAX_CELLS = 256
FACES = ("+X", "-X", "+Y", "-Y", "+Z", "-Z")
LIGHT, UNORM, SNORM = range(3)  # as in tile.frag
MODES = {"unorm": UNORM, "snorm": SNORM}
GAP = 0.02  # of a cell's height
# Glyphs of 3×5 dots, an octal digit for each row.
FONT = dict(zip("0123456789+-XYZ ", (
    "75557", "26227", "71747", "71317", "55711", "74717", "74757", "71111", "75757", "75717",
    "02720", "00700", "55255", "55222", "71247", "00000",
), strict=True))  # fmt: skip

Box = tuple[float, float, float, float]  # x, y, width, height


class Sheet:
    def __init__(self, gpu: pumice.Device, path: Path) -> None:
        def usable(format: FormatInfo) -> bool:
            return _is_number(format) or gpu.supports(format.format, "sampled")

        texture = files.read(path, usable=usable)
        self.mode = UNORM if _is_number(texture.format) else MODES.get(texture.format.numeric, LIGHT)
        if _is_number(texture.format):
            texture = _normalised(texture)
        self.pipeline = gpu.graphics(SHADERS / "quad.vert.spv", SHADERS / "tile.frag.spv")
        nearest = gpu.sampler(filter="nearest")

        width, height, depth = texture.size
        count = texture.layers * depth
        if count > MAX_CELLS:
            print(f"Showing the first {MAX_CELLS} of {count} layers or slices.")
        # Very thin textures are stretched, or there would be nothing to see.
        self.boxes = list(_mip_boxes(min(max(width / height, 1 / 8), 8), len(texture.levels)))
        self.cells: list[list[pumice.Bindings]] = []
        self.labels = []
        for cell in range(min(count, MAX_CELLS)):
            self.cells.append(tiles := [])
            for mip, level in enumerate(texture.levels):
                if cell < len(level):  # the mips of a volume have fewer slices
                    image = gpu.image(mip_size(texture.size, mip)[:2], texture.format.format)
                    image.write(level[cell].tobytes())
                    tiles.append(self.pipeline.bind(image=(image.view(swizzle=texture.swizzle), nearest)))
            label = f"{cell // 6 if count > 6 else ''} {FACES[cell % 6]}".strip() if texture.cube else str(cell)
            if count > 1:
                self.labels.append((self.pipeline.bind(image=gpu.image(_lettering(label))), 4 * len(label) + 1))

    def draw(self, cmd: pumice.Commands, output: pumice.Image) -> None:
        width, height = output.size[:2]
        cell_width = max(x + w for x, _, w, _ in self.boxes) + 4 * GAP
        cell_height = max(y + h for _, y, _, h in self.boxes) + 4 * GAP
        count = len(self.cells)
        scale, columns = max(
            (0.96 * min(width / (n * cell_width), height / (math.ceil(count / n) * cell_height)), n)
            for n in range(1, count + 1)
        )
        left = (width - scale * (columns * cell_width - 4 * GAP)) / 2
        top = (height - scale * (math.ceil(count / columns) * cell_height - 4 * GAP)) / 2

        with cmd.render(output, clear=(0.015, 0.017, 0.022, 1), name="sheet") as p:

            def draw(tile: pumice.Bindings, box: Box, mode: int) -> None:
                x, y, w, h = map(round, box)
                if w and h and x + w <= width and y + h <= height:
                    p.viewport(x, y, w, h)
                    p.draw(tile, 3, push={"pixels": (w, h), "mode": mode})

            for cell, tiles in enumerate(self.cells):
                x0, y0 = left + cell % columns * cell_width * scale, top + cell // columns * cell_height * scale
                for tile, (x, y, w, h) in zip(tiles, self.boxes, strict=False):
                    draw(tile, (x0 + x * scale, y0 + y * scale, w * scale, h * scale), self.mode)
                if self.labels and scale >= 28:
                    label, dots = self.labels[cell]
                    dot = min(math.ceil(scale / 100), 3)
                    draw(label, (x0, y0, dots * dot, 7 * dot), LIGHT)


def _mip_boxes(aspect: float, mips: int) -> Iterator[Box]:
    yield 0, 0, aspect, 1
    y = 0.0
    for mip in range(1, mips):
        height = max(0.5**mip, 0.025)
        yield aspect + GAP, y, aspect * height, height
        y += height + GAP / 2


def _is_number(format: FormatInfo) -> bool:
    """Whether its texels have no natural brightness."""
    return not format.is_color or format.is_integer or format.numeric.endswith("scaled")


def _normalised(texture: files.Texture) -> files.Texture:
    """The texture as floats, with its colours scaled to the range from 0 to 1. Depth and stencil are grey."""
    levels = [np.nan_to_num(files.to_float(level, texture.format)).astype(float) for level in texture.levels]
    low = min(0, *(level.min() for level in levels))
    high = max(1, *(level[..., :3].max() for level in levels))
    return replace(
        texture,
        format=info("r16g16b16a16_sfloat"),
        levels=[((level - low) / (high - low)).clip(0, 1).astype(np.float16) for level in levels],
        swizzle=texture.swizzle[:3] + "1" if texture.format.is_color else "rrr1",
    )


def _lettering(text: str) -> Array:
    dots = np.zeros((7, 4 * len(text) + 1, 3), np.uint8)
    for index, letter in enumerate(text):
        for y, row in enumerate(FONT[letter]):
            dots[1 + y, 1 + 4 * index : 4 + 4 * index] = [[255 * (int(row) >> bit & 1)] for bit in (2, 1, 0)]
    return dots
