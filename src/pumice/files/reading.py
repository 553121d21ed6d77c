"""Reads a texture from any file, by its content."""

import re
from pathlib import Path

from pumice.arguments import check_bool
from pumice.errors import FileFormatError, UnsupportedError, UsageError, shown
from pumice.files import dds, ktx2, pictures
from pumice.files.conversion import make_usable, with_transfer
from pumice.files.storage import Blaming, PathLike, check_path, read_bytes
from pumice.files.texture import Texture, Usable

Bytes = bytes | bytearray | memoryview

SUFFIXES = (".dds", ".ktx2", *(suffix for *_, suffixes in pictures.KINDS.values() for suffix in suffixes.split()))

# Sound files that Pumice doesn't read, by their first bytes.
OTHER_KINDS = {
    rb"\xabKTX 11": "KTX version 1. Convert it to KTX2, for example with ktx2ktx2",
    rb"sB\x13\0": "a .basis file. Encode it as KTX2, with basisu -ktx2",
    rb"PVR\x03|.{44}PVR!": "a PowerVR texture. Convert it to KTX2",
    rb"\x13\xab\xa1\x5c": "a bare .astc file. Convert it to KTX2",
    rb"PKM [12]0": "a PKM texture. Convert it to KTX2",
    rb"VTF\0": "a Valve texture. Convert it to DDS",
    **{
        signature: f"{name}. Convert it to PNG or EXR"
        for signature, name in {
            rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)": "HEIC",
            rb"....ftyp|\x1a\x45\xdf\xa3|RIFF....AVI ": "a video",
            rb"\xff\x0a|\0\0\0\x0cJXL ": "JPEG XL",
            rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ": "JPEG 2000",
            rb"II\xbc": "JPEG XR",
            rb"8BPS": "a Photoshop document",
            rb"gimp xcf": "a GIMP document",
            rb"qoif": "QOI",
            rb"\0\0\x01\0[^\0]\0|icns": "an icon",
            rb"\x0a[\0\x02-\x05]\x01[\x01\x02\x04\x08]": "PCX",
            rb"\x01\xda[\0\x01][\x01\x02]": "an SGI picture",
            rb"SDPX|XPDS|\x80\x2a\x5f\xd7": "DPX or Cineon",
            rb"%PDF": "a PDF",
            rb"(<\?xml.{0,500})?<svg": "SVG",
        }.items()
    },
}


def read(
    source: PathLike | Bytes,
    *,
    srgb: bool | None = None,
    channels: str | None = None,
    usable: Usable = lambda format: True,
) -> Texture:
    """The upright texture in a DDS, KTX2 or picture file, or in the bytes of one.

    `srgb` says whether the stored numbers are sRGB, in place of what the file says. `channels` names a layer or a
    channel of an EXR, in place of the main layer. A format that is not `usable` is decoded or widened to one that is.
    """
    file = bytes(source) if isinstance(source, Bytes) else check_path("source", source, "a path or bytes")
    srgb = None if srgb is None else check_bool("srgb", srgb)
    if channels is not None and not isinstance(channels, str):
        raise TypeError(f"channels takes the name of a layer or channel, not {shown(channels)}.")
    with Blaming(f"Can't read {file if isinstance(file, str) else 'the embedded image'}"):
        texture = _as_stored(read_bytes(file) if isinstance(file, str) else file, srgb, channels, usable)
        return make_usable(texture if srgb is None else with_transfer(texture, srgb), usable)


def describe(path: PathLike, *, channels: str | None = None) -> str:
    """A few lines about a file. All of it is read, so damage is reported too."""
    texture = read(check_path("path", path), channels=channels)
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


def _as_stored(data: bytes, srgb: bool | None, channels: str | None, usable: Usable) -> Texture:
    kind = "DDS" if data.startswith(dds.SIGNATURE) else "KTX2" if data.startswith(ktx2.SIGNATURE) else None
    kind = kind or pictures.kind_of(data)
    if kind in (None, "TGA"):  # which has no true signature
        for signature, name in OTHER_KINDS.items():
            if re.match(signature, data, re.DOTALL):
                raise UnsupportedError(f"it is {name}")
    if kind is None:
        if data.startswith(b"version https://git-lfs"):
            raise FileFormatError("it is a Git LFS pointer. Fetch the real file with git lfs pull")
        raise FileFormatError(f"it is none of DDS, KTX2, {', '.join(pictures.KINDS)}" if data else "it is empty")
    if channels is not None and kind != "EXR":
        raise UsageError(f"channels= names a layer of an EXR, and this is {kind}")
    if kind == "DDS":
        return dds.read(data, srgb)
    return ktx2.read(data, srgb, usable) if kind == "KTX2" else pictures.read(data, kind, srgb, channels)
