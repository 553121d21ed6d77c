"""Reads a texture from any file, by its content, and writes one by its suffix."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pumice.errors import FileFormatError, UnsupportedError, UsageError
from pumice.files import dds, ktx2, picture_writer, pictures
from pumice.files.conversion import make_usable, with_transfer
from pumice.files.texture import MAX_BYTES, Texture, Usable

PathLike = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview

HEAD_BYTES = 4096
SUFFIXES = {".ktx2": ".ktx2", ".png": ".png", ".jpg": ".jpg", ".jpeg": ".jpg", ".exr": ".exr"}


class FileAccessError(FileFormatError, OSError):
    """The system refused to read or write a file."""


class MissingFileError(FileAccessError, FileNotFoundError):
    """A file, or the folder to write one in, does not exist."""


def read(source: PathLike | Bytes, *, srgb: bool | None = None, usable: Usable = lambda format: True) -> Texture:
    """The upright texture in a DDS, KTX2 or picture file, or in the bytes of one.

    `srgb` says whether the stored numbers are sRGB, in place of what the file says. A format that is not `usable` is
    decoded or widened to one that is.
    """
    file = bytes(source) if isinstance(source, Bytes) else _path(source)
    with _blaming(f"Can't read {file if isinstance(file, Path) else 'the embedded image'}"):
        texture = _as_stored(file, srgb, usable)
        return make_usable(texture if srgb is None else with_transfer(texture, srgb), usable)


def write(path: PathLike, texture: Texture) -> None:
    """Saves all of a texture as KTX2, or mip 0 as PNG, JPEG or EXR. If that fails, an existing file stays whole."""
    path = _path(path)
    suffix = SUFFIXES.get(path.suffix.lower())
    if suffix is None:
        raise UsageError(f"Can't tell how to save {path}. End its name with one of {', '.join(SUFFIXES)}.")
    _check_levels(texture)
    with _blaming(f"Can't write {path}"):
        _replace(path, ktx2.encode(texture) if suffix == ".ktx2" else [picture_writer.encode(texture, suffix)])


def write_bytes(path: PathLike, data: bytes) -> None:
    """Saves any other file with the same care."""
    with _blaming(f"Can't write {path}"):
        _replace(_path(path), [data])


def describe(path: PathLike) -> str:
    """A few lines about a file. All of it is read, so damage is reported too."""
    texture = read(path)
    kind = "cube" if texture.cube else f"{texture.dimensions}D"
    if texture.array:
        kind += " array"
    if texture.layers > 1:
        kind += f", {texture.layers} {'faces' if texture.cube else 'layers'}"
    wish = ", and it asks for the rest to be generated" if texture.wants_mips else ""
    rows = {
        "file": f"{texture.origin}; {Path(path).stat().st_size:,} bytes",
        "size": " × ".join(map(str, texture.size[: texture.dimensions])),
        "kind": kind,
        "format": str(texture.format),
        "mips": f"{len(texture.levels)}{wish}",
        "swizzle": "" if texture.swizzle == "rgba" else texture.swizzle,
        "texels": f"{sum(plane.nbytes for plane in texture.levels + (texture.stencil or [])):,} bytes",
    }
    return "\n".join([str(path), *(f"  {name:<8} {value}" for name, value in rows.items() if value)])


def _path(path: PathLike) -> Path:
    if "\0" in os.fspath(path):
        raise UsageError(f"{path!r} is not a path: it holds a null character.")
    return Path(path)


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """The readers and writers give only a cause. This puts the file in front of it."""
    try:
        yield
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileAccessError
        raise kind(f"{subject}: {error.strerror or error}.") from error
    except (FileFormatError, UnsupportedError) as error:
        raise type(error)(f"{subject}: {str(error).rstrip('.')}.") from None


def _as_stored(source: Path | bytes, srgb: bool | None, usable: Usable) -> Texture:
    if isinstance(source, bytes):
        head = source[:HEAD_BYTES]
    else:
        if source.stat().st_size >= MAX_BYTES:
            raise FileFormatError(f"files must stay under {MAX_BYTES >> 20} MiB")
        if not source.is_file():  # opening a pipe could wait for ever
            raise FileFormatError("it is a folder or a device, not a file")
        with source.open("rb") as file:
            head = file.read(HEAD_BYTES)
    if head.startswith((dds.SIGNATURE, ktx2.SIGNATURE)):
        data = source if isinstance(source, bytes) else source.read_bytes()
        return dds.read(data) if head.startswith(dds.SIGNATURE) else ktx2.read(data, srgb, usable)
    if kind := pictures.kind_of(head):
        return pictures.read(source, head, kind, srgb)
    if head.startswith(b"\xabKTX 11"):
        raise FileFormatError("it is KTX version 1. Convert it to KTX2, for example with ktx2ktx2")
    if head.startswith(b"version https://git-lfs"):
        raise FileFormatError("it is a Git LFS pointer. Fetch the real file with git lfs pull")
    raise FileFormatError(f"it is none of DDS, KTX2, {', '.join(pictures.KINDS)}" if head else "it is empty")


def _check_levels(texture: Texture) -> None:
    format = texture.format
    if not texture.levels or bool(texture.stencil) != (format.has_depth and format.has_stencil):
        raise UsageError("A texture needs a level, and stencil planes exactly if its format has depth and stencil.")
    for mip, level in enumerate(texture.levels):
        shape = (*texture.grid(mip), format.channels)
        if (level.shape, level.dtype) != (shape, format.dtype):
            raise UsageError(f"Mip {mip} is {level.shape} of {level.dtype}. {format} needs {shape} of {format.dtype}.")


def _replace(path: Path, parts: Iterable[bytes | memoryview]) -> None:
    """Writes beside the file and then renames, so that the name always leads to a whole file."""
    path = Path(os.path.realpath(path))  # a link stays a link
    if path.exists() and not os.access(path, os.W_OK):  # a rename would ignore that
        raise PermissionError("it is read-only")
    draft = path.with_name(f".pumice-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
