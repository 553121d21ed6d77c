"""Writes a texture to a path or an open file."""

import io
import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pumice.arguments import check_bool, check_int
from pumice.errors import UsageError, choose
from pumice.files import dds_writer, ktx2, picture_writer
from pumice.files.conversion import in_bands
from pumice.files.storage import Blaming, PathLike, check_path, replace_file, write_all
from pumice.files.texels import from_float, to_float
from pumice.files.texture import Array, Texture, check_texture
from pumice.formats import FormatInfo

TEXTURE_CONTAINERS = ("ktx2", "dds")
CONTAINERS = {name: name for name in (*picture_writer.CONTAINERS, *TEXTURE_CONTAINERS)} | {"jpg": "jpeg", "tif": "tiff"}
SUFFIXES = tuple(f".{name}" for name in CONTAINERS)
LOSSY = ("jpeg", "webp")
MAX_ZSTD = 22


def write(
    path: PathLike | BinaryIO,
    texture: Texture,
    *,
    container: str | None = None,
    quality: int | None = None,
    srgb: bool | None = None,
    premultiplied: bool = False,
    zstd: int = 0,
) -> None:
    """Saves all of a texture as KTX2 or DDS, or mip 0 as a picture. If that fails, an existing file stays whole.

    `path` may be an open file. `zstd` is a level from 1 to 22 for KTX2. The rest is as in `Image.save`.
    """
    Writer(path, container, quality, srgb, premultiplied, zstd).write(texture)


class Writer:
    """Where and how to save. It is checked when it is made, so that a mistake is found before texels are fetched."""

    def __init__(
        self,
        path: Any,
        container: Any = None,
        quality: Any = None,
        srgb: Any = None,
        premultiplied: Any = False,
        zstd: Any = 0,
    ) -> None:
        self.file: Any = path if hasattr(path, "write") else None
        if isinstance(path, io.TextIOBase):
            raise TypeError("Can't save to a file that is open for text. Open it with 'wb'.")
        if self.file is None:
            self.name = check_path("path", path, "a path or an open file")
        else:
            self.name = name if isinstance(name := getattr(path, "name", None), str) else "the file"
        self.container = self._container(container)
        self.holds_everything = self.container in TEXTURE_CONTAINERS
        self.quality = None if quality is None else check_int("quality", quality, 1, 100)
        self.srgb = None if srgb is None else check_bool("srgb", srgb)
        self.premultiplied = check_bool("premultiplied", premultiplied)
        self.zstd = check_int("zstd", zstd, 0, MAX_ZSTD)
        if self.quality and self.container not in LOSSY:
            raise UsageError(f"quality is for JPEG and WebP. {self.container.upper()} loses nothing.")
        if self.srgb is not None and self.holds_everything:
            raise UsageError(f"srgb is for pictures. {self.container.upper()} keeps the image's own format.")
        if self.srgb and self.container == "exr":
            raise UsageError("EXR holds linear light, so it can't be saved with srgb=True.")
        if self.zstd and self.container != "ktx2":
            raise UsageError(f"zstd is for KTX2, not {self.container.upper()}.")

    def _container(self, container: Any) -> str:
        if container is not None:
            name = container.lower().removeprefix(".") if isinstance(container, str) else container
            return choose("container", name, CONTAINERS)
        if found := CONTAINERS.get(os.path.splitext(self.name)[1][1:].lower()):  # noqa: PTH122
            return found
        raise UsageError(f"Can't tell how to save {self.name}. Give container=, or a suffix: {', '.join(SUFFIXES)}.")

    def target(self) -> object:
        """What saves to the same place have in common."""
        return os.path.realpath(self.name) if self.file is None else id(self.file)

    def anchor(self) -> None:
        """For a save that runs later, when the working folder may have changed."""
        if self.file is None:
            self.name = str(Path(self.name).absolute())

    def check(self, format: FormatInfo, size: tuple[int, int, int], layers: int) -> None:
        """Refuses what the container can't hold, as far as that is known without the texels."""
        if self.container == "ktx2":
            ktx2.check_allowed(format, size)
        elif not self.holds_everything:
            picture_writer.check_fits(self.container, size, layers)
        if self.premultiplied and (format.compression or format.is_integer):
            raise UsageError(
                f"Can't divide {format} by alpha. Convert it to an uncompressed format of UNORM or floats."
            )

    def write(self, texture: Texture) -> None:
        check_texture(texture)
        self.check(texture.format, texture.size, texture.layers)
        with Blaming(f"Can't write {self.name}"):
            parts = self._encode(self._straight(texture) if self.premultiplied else texture)
            if self.file is None:
                replace_file(self.name, parts)
            else:  # all of it is encoded first, so that a refusal writes nothing
                write_all(self.file, [b"".join(parts)])

    def _encode(self, texture: Texture) -> Iterable[bytes | memoryview]:
        if self.container == "ktx2":
            return ktx2.encode(texture, self.zstd)
        if self.container == "dds":
            return dds_writer.encode(texture)
        return [picture_writer.encode(texture, self.container, self.quality, self.srgb)]

    def _straight(self, texture: Texture) -> Texture:
        """Divides in linear light, where blending multiplied. Where alpha is 0, the colour stays."""
        format, letter = texture.format, texture.swizzle[3]
        if letter in "01" or (letter == "a" and not format.has_alpha):
            return texture
        slot = "rgba".index(letter)

        def divide(texels: Array) -> Array:
            rgba = to_float(texels, format)
            alpha = rgba[..., slot, None].copy()
            with np.errstate(all="ignore"):
                np.divide(rgba, alpha, out=rgba, where=(alpha > 0) & (np.arange(4) != slot))
            return from_float(rgba, format)

        return texture.with_planes(partial(in_bands, divide))
