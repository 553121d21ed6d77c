"""OpenEXR, through its own library. A file is a set of named channels, so reading starts by choosing some.

A layer is the channels whose names agree up to the last dot. Where a file has parts, a part's name stands in for a
layer's missing one.
"""

import io
from typing import Any, NamedTuple

import numpy as np
import OpenEXR

from pumice.errors import UnsupportedError, UsageError, shown
from pumice.files.curves import LINEAR
from pumice.files.pictures.picture import BY_COUNT, XYZ_TO_RGB, Picture, damaged
from pumice.files.texture import Array, check_bytes, check_size

ALIASES = {"red": "r", "green": "g", "blue": "b", "alpha": "a"}
MAIN_WORDS = ("combined", "beauty", "rgba", "rgb", "color", "colour", "main", "image", "composite")
LUMINANCE = (0.2126, 0.7152, 0.0722)
XYZ_PRIMARIES = (1, 0, 0, 1, 0, 0)  # which say that the channels R, G and B hold CIE XYZ
MOST_NAMED = 40


class Channel(NamedTuple):
    part: int
    name: str


Layer = dict[str, Channel]  # by the end of each channel's name, in lower case


def read(data: bytes, name: str | None = None) -> Picture:
    """The main layer, or the layer or channel of that name."""
    try:
        headers = [part.header for part in OpenEXR.File(io.BytesIO(data), header_only=True).parts]
        layers = _layers(headers)
    except (RuntimeError, ValueError, KeyError, OpenEXR.error) as error:
        raise damaged(error) from None
    layer = _main_layer(layers, headers) if name is None else _named(layers, name)
    meanings = _meanings(layer, layers)
    part = next(iter(meanings.values())).part
    if headers[part].get("type") in (OpenEXR.deepscanline, OpenEXR.deeptile):
        raise UnsupportedError("it is a deep EXR picture. Flatten it")
    sizes = [_size(header) for header in headers]
    for size in sizes:
        check_size(size)
    counts = [width * height * len(header["channels"]) for (width, height), header in zip(sizes, headers, strict=True)]
    check_bytes(max(2 * sum(counts), 8 * sizes[part][0] * sizes[part][1]), len(data))

    try:
        parts = OpenEXR.File(io.BytesIO(data), separate_channels=True).parts
    except (RuntimeError, ValueError, OpenEXR.error) as error:
        raise damaged(error) from None
    if len(parts) < len(headers):  # the library leaves out a part that fails
        raise damaged("its pixels don't decode")
    planes = {meaning: _plane(parts[part].channels[channel.name]) for meaning, channel in meanings.items()}
    is_xyz = np.array_equal(np.ravel(headers[part].get("chromaticities", ()))[:6], XYZ_PRIMARIES)
    with np.errstate(all="ignore"):
        if "ry" in planes:
            planes = _from_chroma(planes, (0, 1, 0) if is_xyz else LUMINANCE)
        if is_xyz and set("rgb") <= set(planes):
            xyz = np.stack([planes[name] for name in "rgb"])
            planes |= zip("rgb", np.tensordot(XYZ_TO_RGB, xyz, 1).astype(xyz.dtype), strict=True)
    dtypes = {plane.dtype for plane in planes.values()}
    pixels = np.stack(
        list(planes.values()), axis=-1, dtype=dtypes.pop() if len(dtypes) == 1 else "f4", casting="unsafe"
    )
    note = f", layers: {_listing(layers)}" if len(layers) > 1 else ""
    return Picture(pixels, LINEAR, channels="".join(planes), note=note)


def _size(header: dict[str, Any]) -> tuple[int, int]:
    (left, top), (right, bottom) = header["dataWindow"]
    return int(right) - int(left) + 1, int(bottom) - int(top) + 1


def _layers(headers: list[dict[str, Any]]) -> dict[str, Layer]:
    layers: dict[str, Layer] = {}
    for part, header in enumerate(headers):
        own: dict[str, Layer] = {}
        for channel in header["channels"]:
            prefix, _, end = channel.name.rpartition(".")
            own.setdefault(prefix, {})[ALIASES.get(end.lower(), end.lower())] = Channel(part, channel.name)
        for prefix, layer in own.items():
            if len(headers) > 1 and (not prefix or prefix in layers):
                prefix = f"{header.get('name', part)}.{prefix}".rstrip(".")
            layers[prefix] = layer
    return layers


def _main_layer(layers: dict[str, Layer], headers: list[dict[str, Any]]) -> Layer:
    """Narrows the choice by each rule in turn, passing over a rule that would leave nothing."""
    views = headers[0].get("multiView") or [headers[0].get("view") or "left"]
    words = {name: name.lower().split(".") for name in layers}
    rules = [
        lambda name: _has_colour(layers[name]),
        lambda name: not name,
        lambda name: any(word in MAIN_WORDS for word in words[name]),
        lambda name: "composite" in words[name],  # Blender's finished picture, beside the passes that went into it
        lambda name: str(views[0]).lower() in words[name],
        lambda name: all(channel.part == 0 and "." not in channel.name for channel in layers[name].values()),
    ]
    names = list(layers)
    for rule in rules:
        names = list(filter(rule, names)) or names
    if len(names) != 1:
        raise UnsupportedError(f"none of its layers is the main one. Pick one with channels=: {_listing(layers)}")
    return layers[names[0]]


def _has_colour(layer: Layer) -> bool:
    return any(letter in layer for letter in "rgb") or ("y" in layer and "x" not in layer)


def _named(layers: dict[str, Layer], name: str) -> Layer:
    """A layer, or one channel as grey, by its whole name or by a run of its words that nothing else has."""
    choices = {channel.name: {"y": channel} for layer in reversed(layers.values()) for channel in layer.values()}
    choices |= {
        f"{key}.{end.name}": {"y": end} for key in layers for end in layers[key].values() if "." not in end.name
    }
    if found := layers.get(name) or choices.get(name):
        return found
    for group in (layers, choices):
        matches = [key for key in group if f".{name.lower()}." in f".{key.lower()}."]
        if len(matches) == 1:
            return group[matches[0]]
        if matches:
            raise UsageError(f"channels={shown(name)} could be any of {', '.join(map(repr, matches[:MOST_NAMED]))}")
    raise UsageError(f"it has no layer or channel {shown(name)}. It has {_listing(layers)}")


def _meanings(layer: Layer, layers: dict[str, Layer]) -> Layer:
    """The channels that make the picture, by what each becomes."""
    alpha = {"a": layer["a"]} if "a" in layer else {}
    if _has_colour(layer):
        ends = [end for end in "rgb" if end in layer] or (["y", "ry", "by"] if {"ry", "by"} <= set(layer) else ["y"])
        return {end: layer[end] for end in ends} | alpha
    others = {end: channel for end, channel in layer.items() if end != "a"}
    if len(others) <= 1:
        return dict(zip("y", others.values(), strict=False)) | alpha
    for vector in ("xyzw", "uvw"):
        if set(others) <= set(vector):
            return {slot: layer[end] for slot, end in zip("rgba", vector, strict=False) if end in layer} | alpha
    raise UnsupportedError(f"its channels are not a colour or a vector. Pick one with channels=: {_listing(layers)}")


def _listing(layers: dict[str, Layer]) -> str:
    def entry(name: str, layer: Layer) -> str:
        ends = [channel.name.rpartition(".")[2] for channel in layer.values()][:MOST_NAMED]
        return f"{name!r} ({', '.join(map(ascii, ends))})" if name else ", ".join(map(repr, ends))

    entries = [entry(name, layer) for name, layer in layers.items()]
    return ", ".join(entries[:MOST_NAMED]) + (", and more" if len(entries) > MOST_NAMED else "")


def _plane(channel: Any) -> Array:
    plane: Array = channel.pixels
    if channel.xSampling == channel.ySampling == 1:
        return plane
    return plane.repeat(channel.ySampling, axis=0).repeat(channel.xSampling, axis=1)


def _from_chroma(planes: dict[str, Array], weights: tuple[float, ...]) -> dict[str, Array]:
    """RY is (R - Y) / Y, and BY likewise."""
    y = planes["y"].astype(np.float32)
    red, blue = (planes["ry"] + np.float32(1)) * y, (planes["by"] + np.float32(1)) * y
    green = (y - red * weights[0] - blue * weights[2]) / weights[1]
    colour = {name: plane.astype(planes["y"].dtype) for name, plane in zip("rgb", (red, green, blue), strict=True)}
    return colour | ({"a": planes["a"]} if "a" in planes else {})


def encode(pixels: Array, quality: int | None) -> bytes:
    names = BY_COUNT[pixels.shape[2]].upper()
    planes = {name: np.ascontiguousarray(pixels[..., index]) for index, name in enumerate(names)}
    file = io.BytesIO()
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION, "type": OpenEXR.scanlineimage}, planes).write(file)
    return file.getvalue()
