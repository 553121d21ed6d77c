"""The jobs whose values start as a program has them: numpy matrices, tuples, floats and arrays, none of them packed."""

import struct
from collections.abc import Callable

import numpy as np

from .work import SIDE, Job, expect

TILE = 16


def noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1, 128, shape, np.uint8)


class Objects(Job):
    """Draw i moves a triangle to pixel i with a matrix, and tints it. The result is the target."""

    def __init__(self, count: int):
        self.count, self.colors = count, noise(count, 4)
        models = np.tile(np.eye(4, dtype=np.float32), (count, 1, 1))
        models[:, 1, 3], models[:, 0, 3] = divmod(np.arange(count), SIDE)
        self.objects = list(zip(models, map(tuple, (self.colors / 255).tolist()), strict=True))

    pack_rest = struct.Struct("5f").pack  # the tint and the gain, for libraries that take only bytes

    def check(self, result) -> None:
        expect(result, np.pad(self.colors, ((0, SIDE * SIDE - self.count), (0, 0))))


class Steps(Job):
    """An even number of steps between two float images: `target = source * keep + dt`. The result is the first."""

    side = 8
    pack = struct.Struct("2f").pack

    def __init__(self, count: int):
        self.count = count
        self.keeps = [0.0] + [1.0] * (count - 1)  # so each run starts afresh
        self.zeros = np.zeros((self.side, self.side), np.float32)

    def check(self, result) -> None:
        expect(result, self.zeros + self.count)


class Passes(Job):
    """Each pass samples what the last one drew, and adds 1 to each byte. The result is the last target."""

    def __init__(self, count: int):
        self.count, self.picture = count, noise(SIDE, SIDE, 4)

    def build(self, make_image: Callable) -> list[tuple]:
        """The source and the target of each pass."""
        seed, a, b = (make_image(picture) for picture in (self.picture, 0 * self.picture, 0 * self.picture))
        return [(seed, a), *[(a, b), (b, a)] * (self.count // 2)][: self.count]

    def check(self, result) -> None:
        expect(result, self.picture + np.uint8(self.count))


class Tiles(Job):
    """Square tiles go to their places in an atlas. The result is the atlas."""

    def __init__(self, across: int, tile: int = TILE):
        self.count, self.tile, self.side = across * across, tile, across * tile
        self.places = [(x, y) for y in range(0, self.side, tile) for x in range(0, self.side, tile)]
        self.tiles = noise(self.count, tile, tile, 4)
        self.blank = np.zeros((self.side, self.side, 4), np.uint8)

    def atlas(self, tiles) -> np.ndarray:
        atlas = self.blank.copy()
        for (x, y), tile in zip(self.places, tiles, strict=True):
            atlas[y : y + self.tile, x : x + self.tile] = tile
        return atlas

    def check(self, result) -> None:
        expect(result, self.atlas(self.tiles))


class TileCopies(Tiles):
    """The tiles come from another atlas, which holds them in reverse."""

    def __init__(self, across: int):
        super().__init__(across)
        self.source = self.atlas(self.tiles[::-1])
        self.moves = list(zip(self.places[::-1], self.places, strict=True))


class Blits(Tiles):
    """The tiles are a few small images of one colour each, scaled to twice their size."""

    def __init__(self, across: int):
        super().__init__(across, 2 * TILE)
        colors = noise(7, 1, 1, 4)
        self.pictures = np.tile(colors, (1, TILE, TILE, 1))
        self.tiles = colors[np.arange(self.count) % len(colors)]

    def build(self, make_image: Callable) -> list[tuple]:
        """The source and the place of each blit."""
        images = list(map(make_image, self.pictures))
        return [(images[i % len(images)], place) for i, place in enumerate(self.places)]


class SmallImages(Job):
    """An image is made of each tile, and all but the last are dropped. The result is that one's texels."""

    def __init__(self, count: int):
        self.count, self.tiles = count, noise(count, TILE, TILE, 4)
        self.arrays = list(self.tiles)

    def check(self, result) -> None:
        expect(result, self.tiles[-1])


class Texels(Job):
    """Single texels of a picture are read, each before the next is asked for. The result is all of them."""

    def __init__(self, count: int):
        self.count, self.picture = count, noise(SIDE, SIDE, 4)
        self.places = [(i, 2 * i) for i in range(count)]

    def check(self, result) -> None:
        expect(b"".join(map(bytes, result)), np.array([self.picture[y, x] for x, y in self.places]))


class Photo(Job):
    """An RGB array becomes an image. The result is its texels, with or without alpha."""

    def __init__(self, size: tuple[int, int]):
        self.size, self.rgb = size, noise(*size[::-1], 3)

    def padded(self) -> np.ndarray:
        """For libraries with no RGB format. Pillow does this several times faster than numpy."""
        from PIL import Image

        return np.frombuffer(Image.fromarray(self.rgb).tobytes("raw", "RGBX"), np.uint8).reshape(*self.size[::-1], 4)

    def check(self, result) -> None:
        expect(np.frombuffer(bytes(result), np.uint8).reshape(*self.size[::-1], -1)[..., :3].copy(), self.rgb)
