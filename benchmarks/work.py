"""The jobs: inputs that every library gets alike, and a check of what it made of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

SHADERS = Path(__file__).parent / "shaders"  # after a change: glslc NAME -o NAME.spv
SIDE = 128  # of the RGBA8 target of every draw


@dataclass(frozen=True)
class Sizes:
    draws: int = 10_000
    meshes: int = 1_000
    dispatches: int = 2_000
    copies: int = 2_000
    chains: int = 64
    links: int = 32
    textures: int = 200
    texture_side: int = 1024
    transfer: int = 256 << 20
    buffers: int = 1_000
    trips: int = 200
    live: int = 100_000
    layers: int = 200
    frames: int = 2_000
    objects: int = 2_000
    steps: int = 500
    passes: int = 100
    tiles_across: int = 16
    images: int = 200
    texels: int = 50
    photo: tuple[int, int] = (1920, 1080)
    instances: int = 100_000
    table: int = 1_000


TINY = Sizes(40, 8, 8, 16, 2, 4, 3, 32, 1 << 20, 10, 3, 100, 4, 5, 140, 4, 3, 3, 3, 3, (48, 20), instances=100, table=6)


class WrongResult(Exception):
    pass


def words(data) -> np.ndarray:
    """An array or any other bytes, as flat 32-bit words."""
    return data.reshape(-1).view(np.uint32) if isinstance(data, np.ndarray) else np.frombuffer(data, np.uint32)


def expect(got, wanted: np.ndarray) -> None:
    got, wanted = words(got), words(wanted)
    if got.size != wanted.size:
        raise WrongResult(f"{got.size} words instead of {wanted.size}")
    if wrong := np.count_nonzero(got != wanted):
        raise WrongResult(f"{wrong} of {got.size} words differ")


class Job:
    count = 1  # a figure is the time for one of these

    def check(self, result) -> None:
        raise NotImplementedError


class Draws(Job):
    """Draw i colours pixel i with i + 1, after a clear to zero. The result is the target."""

    def __init__(self, count: int):
        self.count = count
        i = np.arange(count, dtype=np.uint32)
        self.items = np.stack([i % SIDE, i // SIDE % SIDE, i + 1, 0 * i], axis=1)

    @cached_property
    def packed(self) -> list[bytes]:
        return self.items.view("V16").ravel().tolist()

    @cached_property
    def padded(self) -> np.ndarray:
        """The items 256 bytes apart, which suits every device's uniform alignment."""
        return np.pad(self.items, ((0, 0), (0, 60)))

    def check(self, result) -> None:
        wanted = np.zeros((SIDE, SIDE), np.uint32)
        x, y, color, _ = self.items[-wanted.size :].T
        wanted[y, x] = color
        expect(result, wanted)


class MeshDraws(Job):
    """Each draw has another vertex buffer and texture than the last. Colours are added, so every draw shows."""

    def __init__(self, count: int, meshes: int):
        self.count = count
        random, i = np.random.default_rng(0), np.arange(meshes)
        self.meshes = (np.stack([i % SIDE, i // SIDE], axis=1)[:, None] + [[0, 0], [1.5, 0], [0, 1.5]]).astype("f4")
        self.colors = np.stack([i % 10 + 1, i // 10 % 10, i // 100 % 10, 0 * i + 255], axis=1).astype(np.uint8)
        self.pictures = np.tile(self.colors[:, None, None], (1, 4, 4, 1))
        rounds = [[random.permutation(meshes), random.permutation(meshes)] for _ in range(count // meshes)]
        self.order = np.concatenate(rounds, axis=1).T

    def pairs(self, meshes: list, textures: list) -> list[tuple]:
        return [(meshes[mesh], textures[texture]) for mesh, texture in self.order]

    def check(self, result) -> None:
        wanted = np.zeros((SIDE * SIDE, 4), np.uint8)
        np.add.at(wanted, self.order[:, 0], self.colors[self.order[:, 1]])
        expect(words(result) & 0xFFFFFF, words(wanted) & 0xFFFFFF)  # libraries differ in how they add alpha


class TableDraws(Draws):
    """Draw i colours pixel i with a texture that it picks from a table. Texture n is all n + 1."""

    def __init__(self, count: int, textures: int):
        super().__init__(count)
        self.items[:, 2] = np.random.default_rng(0).integers(1, textures + 1, count)
        self.pictures = np.repeat(np.arange(1, textures + 1, dtype=np.uint32), 16).view(np.uint8).reshape(-1, 4, 4, 4)


class Chains(Job):
    """Chains of one-group dispatches, each reading what the last wrote. The result is each chain's last buffer."""

    def __init__(self, chains: int, links: int, shader: str, by_level: bool = False):
        self.count, self.links, self.shader, self.by_level = chains * links, links, shader, by_level
        self.seeds = np.arange(chains * 64, dtype=np.uint32).reshape(chains, 64)
        self.width = chains if by_level else 1  # dispatches between barriers, for those who place them by hand

    def build(self, make_buffer: Callable, bind: Callable) -> tuple[list, list]:
        """Gives the bindings of each dispatch in order, and the buffers that hold the result."""
        chains, ends = [], []
        self.buffers = [[make_buffer(data) for data in (seed, 0 * seed, 0 * seed)] for seed in self.seeds]
        for seed, a, b in self.buffers:
            chains.append([bind(seed, a), *[bind(a, b), bind(b, a)] * (self.links // 2)][: self.links])
            ends.append(a if self.links % 2 else b)
        return [link for group in (zip(*chains, strict=True) if self.by_level else chains) for link in group], ends

    def check(self, result) -> None:
        wanted = self.seeds + np.uint32(self.links)
        if self.shader == "hash.comp":
            wanted = self.seeds.copy()
            for _ in range(self.links):
                wanted += 1
                for _ in range(1000):
                    wanted ^= wanted >> 15
                    wanted *= np.uint32(2654435761)
        expect(np.concatenate([words(end) for end in result]), wanted)


class Copies(Job):
    """A random permutation of 64-byte cells from one buffer to another. The result is the second buffer."""

    def __init__(self, count: int):
        self.count = count
        self.data = np.arange(1, count * 16 + 1, dtype=np.uint32)
        random = np.random.default_rng(0)
        self.cells = np.stack([random.permutation(count), random.permutation(count)], axis=1)
        self.offsets = (self.cells * 64).tolist()  # [source, target]

    def check(self, result) -> None:
        wanted = np.empty((self.count, 16), np.uint32)
        wanted[self.cells[:, 1]] = self.data.reshape(-1, 16)[self.cells[:, 0]]
        expect(result, wanted)


class Textures(Job):
    """Distinct noisy pictures become textures with all mips. The result is a function `read(index, mip)`."""

    def __init__(self, textures: int, side: int):
        random = np.random.default_rng(0)
        noise = random.integers(0, 32, (side, side, 4), np.uint8)
        colors = random.integers(64, 192, (textures, 4), np.uint8)
        self.side, self.mips, self.means = side, side.bit_length(), colors + noise.mean(axis=(0, 1))
        self.pictures = (colors.view(np.uint32)[:, None, None] + noise.view(np.uint32)).view(np.uint8)

    def check(self, result) -> None:
        for index in 0, len(self.means) // 2, len(self.means) - 1:
            expect(result(index, 0), self.pictures[index])
        for index, mean in enumerate(self.means):
            last = words(result(index, self.mips - 1)).view(np.uint8)
            if abs(last - mean).max() > 6:  # each level may round by half a step
                raise WrongResult(f"the last mip of texture {index} is {last}, not about {mean.round()}")


class Transfer(Job):
    """`data` goes to the device, or comes back into `out`. The result is what arrived."""

    def __init__(self, size: int):
        self.count = size
        self.data = np.arange(size // 4, dtype=np.uint32)

    @cached_property
    def out(self) -> np.ndarray:
        return np.ones_like(self.data)

    def check(self, result) -> None:
        expect(result, self.data)


class Buffers(Job):
    """Makes `count` device buffers and drops them. The result is `data`, passed through one more such buffer."""

    size = 256
    data = np.arange(size // 4, dtype=np.uint32)

    def __init__(self, count: int):
        self.count = count

    def check(self, result) -> None:
        expect(result, self.data)


class Trips(Job):
    """Each trip writes 4 KiB, adds one to each word on the GPU, and reads them. The result is what each trip read."""

    size, groups = 4096, 16

    def __init__(self, count: int):
        self.count = count
        self.data = np.arange(count * self.size // 4, dtype=np.uint32).reshape(count, -1)
        self.inputs = list(self.data)

    def check(self, result) -> None:
        expect(np.concatenate([words(trip) for trip in result]), self.data + 1)
