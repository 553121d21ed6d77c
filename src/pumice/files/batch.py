"""The texture pipeline behind `pumice convert`: which files become which, and what is done to each."""

import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pumice.arguments import check_int
from pumice.errors import Error, UsageError
from pumice.files import compression, reading, writing
from pumice.files.conversion import convert
from pumice.files.parallel import CORES
from pumice.files.resampling import check_cutoff, resize, with_mips, with_unit_normals
from pumice.files.storage import Blaming
from pumice.files.texture import Texture
from pumice.formats import FormatInfo, info

DEFAULT_ZSTD = 3


class Job(NamedTuple):
    inputs: list[Path]
    """Several are the layers or faces of one texture."""
    output: Path


@dataclass(frozen=True)
class Recipe:
    """The options of `pumice convert`."""

    format: FormatInfo | None = None
    size: tuple[int, int] | None = None
    mips: bool = False
    alpha: float | None = None
    normals: bool = False
    linear: bool = False
    channels: str | None = None
    quality: int | None = None
    zstd: int | None = None
    array: bool = False
    cube: bool = False

    def writer(self, output: Path) -> writing.Writer:
        """Also finds the mistakes that would fail every file."""
        container = writing.Writer(output).container
        if container not in writing.TEXTURE_CONTAINERS and (self.mips or self.array or self.cube):
            raise UsageError(f"Can't save mips or layers as {output}. End its name with .ktx2 or .dds.")
        if self.alpha is not None:
            check_cutoff(self.alpha)
            if not self.mips:
                raise UsageError("--alpha keeps the coverage of mips, so it needs --mips.")
        plain = self.format and self.format.compression and compression.plain_format(self.format)
        kinds = ("unorm", "snorm") if plain else ("unorm", "snorm", "sfloat")  # HDR blocks have no sign
        if self.normals and self.format and self.format.numeric not in kinds:
            raise UsageError(f"{self.format} can't hold normals. Use UNORM, SNORM or uncompressed floats.")
        quality = None if self.quality is None else check_int("--quality", self.quality, 1, 100)
        zstd = DEFAULT_ZSTD * (container == "ktx2") if self.zstd is None else self.zstd
        writer = writing.Writer(output, quality=None if plain else quality, zstd=zstd)
        if self.format:
            writer.check(self.format, (1, 1, 1), 1)
        return writer

    def run(self, job: Job) -> str:
        """Writes the output, and describes it."""
        writer = self.writer(job.output)
        srgb = False if self.linear or self.normals else None
        textures = [reading.read(path, srgb=srgb, channels=self.channels) for path in job.inputs]
        with Blaming(f"Can't convert {', '.join(map(str, job.inputs))}"):
            had_mips = writer.holds_everything and len(textures[0].levels) > 1
            if self.size:
                textures = [resize(texture, *self.size) for texture in textures]
            texture = self._stacked(textures, job.inputs) if self.array or self.cube else textures[0]
            del textures
            if not writer.holds_everything and (count := len(texture.levels[0])) > 1:
                raise UsageError(f"it has {count} layers or slices. Only a .ktx2 or .dds file can hold them")
            texture = self._finished(texture, self.mips or (had_mips and bool(self.size)))
            job.output.parent.mkdir(parents=True, exist_ok=True)
        writer.write(texture)
        details = f", {texture.format}, mips: {len(texture.levels)}" if writer.holds_everything else ""
        return f"{'×'.join(map(str, texture.size[: texture.dimensions]))}{details}"

    def _stacked(self, textures: list[Texture], paths: list[Path]) -> Texture:
        first = textures[0]
        if len({(texture.format, texture.swizzle) for texture in textures}) > 1:  # such as grey among colour
            textures = [convert(texture, _common_format(textures)) for texture in textures]
        for texture, path in zip(textures, paths, strict=True):
            if texture.dimensions == 3 or texture.stencil:
                raise UsageError(f"{path} is a volume or has stencil, so it can't be a layer")
            if texture.size != first.size:
                sizes = " and ".join("×".join(map(str, each.size[:2])) for each in (first, texture))
                raise UsageError(f"{paths[0]} and {path} are {sizes}. Give --size to make them alike")
        layers = sum(texture.layers for texture in textures)
        if self.cube and (layers % 6 or (layers > 6 and not self.array) or first.size[0] != first.size[1]):
            raise UsageError(
                f"a cube takes six square faces, and these are {layers} of {first.size[0]}×{first.size[1]}"
            )
        levels = [np.concatenate(parts) for parts in zip(*(texture.levels for texture in textures), strict=False)]
        cube = self.cube or all(texture.cube for texture in textures)
        return replace(textures[0], dimensions=2, layers=layers, cube=cube, array=self.array, levels=levels)

    def _finished(self, texture: Texture, mips: bool) -> Texture:
        format = self.format
        plain = compression.plain_format(format) if format and format.compression else format
        if self.normals:
            texture = with_unit_normals(texture, plain)
        if mips:
            texture = with_mips(texture, alpha=self.alpha, normals=self.normals)
        if self.alpha is not None and format and _has_one_bit_of_alpha(format):
            texture = _cut_out(texture, self.alpha)
        return convert(texture, format, quality=self.quality) if format else texture


def _common_format(textures: list[Texture]) -> FormatInfo:
    """One that loses nothing of any."""
    numerics = {texture.format.numeric for texture in textures}
    shallow = all(texture.format.dtype == np.uint8 for texture in textures) and numerics in ({"srgb"}, {"unorm"})
    return info(f"r8g8b8a8_{numerics.pop()}" if shallow else "r32g32b32a32_sfloat")


def _has_one_bit_of_alpha(format: FormatInfo) -> bool:
    return ("A", 1) in format.components or format.format.startswith("bc1_rgba")


def _cut_out(texture: Texture, cutoff: float) -> Texture:
    """Applies the alpha test, since one bit would round at a half and not at the cutoff."""
    texture = convert(texture, "r8g8b8a8_srgb" if texture.format.numeric == "srgb" else "r8g8b8a8_unorm")
    texture = texture.with_planes(np.copy)
    for level in texture.levels:
        level[..., 3] = (level[..., 3] >= cutoff * 255) * np.uint8(255)
    return texture


def find(inputs: Sequence[Path], skip: Path | None = None) -> list[tuple[Path, Path]]:
    """Each file, and its name within the folder that was given. Hidden files and the folder `skip` are passed over."""
    found: list[tuple[Path, Path]] = []
    for path in inputs:
        if not path.is_dir():
            found.append((path, Path(path.name)))
            continue
        count = len(found)
        for parent, folders, names in os.walk(path, onerror=_raise):
            folders[:] = sorted(name for name in folders if name[0] != "." and not _same(Path(parent, name), skip))
            files = [Path(parent, name) for name in sorted(names) if name[0] != "."]
            found += [(file, file.relative_to(path)) for file in files if file.suffix.lower() in reading.SUFFIXES]
        if len(found) == count:
            raise UsageError(f"The folder {path} holds no pictures or textures.")
    return found


def into_folder(inputs: Sequence[Path], folder: Path, suffix: str) -> list[Job]:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"Can't write into {folder}: it is not a folder.")
    jobs: dict[str, Job] = {}
    for path, name in find(inputs, skip=folder):
        output = folder / name.with_suffix(suffix)
        place = os.path.realpath(output)
        other = jobs.setdefault(place if sys.platform == "linux" else place.casefold(), Job([path], output)).inputs[0]
        if other != path and not _same(other, path):
            raise UsageError(f"{other} and {path} would both become {output}. Rename one, or convert them apart.")
    return list(jobs.values())


def check_inputs_are_safe(jobs: Sequence[Job]) -> None:
    inputs = {_identity(path) for job in jobs for path in job.inputs} - {None}
    for job in jobs:
        if _identity(job.output) in inputs:
            raise UsageError(f"{job.output} is also an input, and would be lost. Write to another name or folder.")


def run(jobs: Sequence[Job], recipe: Recipe) -> Iterator[tuple[Job, str | BaseException]]:
    """Each job as it ends, with a description of its output or with its error."""
    pool = ThreadPoolExecutor(CORES, "pumice-convert")
    try:
        futures = {pool.submit(recipe.run, job): job for job in jobs}
        for future in as_completed(futures):
            error, job = future.exception(), futures.pop(future)  # an error's traceback holds its texels
            yield job, error if isinstance(error, Error | MemoryError) else future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name and link of a file."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_dev, facts.st_ino


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and _identity(path) == _identity(other) is not None


def _raise(error: OSError) -> None:
    raise error
