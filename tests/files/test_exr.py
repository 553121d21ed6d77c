"""The channels of an EXR go by their names."""

import io
import struct

import numpy as np
import OpenEXR
import pytest

from files.builders import exr, png, sampled
from pumice import files
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import info


def layer(name, *values, ends="RGBA"):
    return {f"{name}.{end}".lstrip("."): value for end, value in zip(ends, values, strict=False)}


def in_parts(**parts):
    file = io.BytesIO()
    planes = {name: {key: np.full((2, 2), value, "f4") for key, value in part.items()} for name, part in parts.items()}
    OpenEXR.File([OpenEXR.Part({}, channels, name) for name, channels in planes.items()]).write(file)
    return file.getvalue()


def views(*names):
    return "stringvector", b"".join(struct.pack("<i", len(name)) + name.encode() for name in names)


OTHER = (9, 9, 9, 9)
RENDER = exr(
    layer("View.AO", 5, 6, 7)
    | layer("View.Combined", 1, 2, 3, 4)
    | layer("View.Normal", 7, 8, 9, ends="XYZ")
    | {"View.Depth.Z": 8}
)
PARTS = in_parts(depth={"Z": 8}, beauty=layer("", 1, 2, 3), diffuse=layer("", 5, 6, 7))
MAIN = {
    "passes": (RENDER, [1, 2, 3, 4]),
    "composite": (exr(layer("A.Combined", *OTHER) | layer("Composite.Combined", 1, 2, 3, 4)), [1, 2, 3, 4]),
    "another layer's alpha": (exr(layer("", 1, 2, 3) | {"mask.A": 0}), [1, 2, 3, 1]),
    "no name wins": (exr(layer("", 1, 2, 3) | layer("beauty", *OTHER)), [1, 2, 3, 1]),
    "the only colour": (exr(layer("albedo", 1, 2, 3) | {"Z": 9}), [1, 2, 3, 1]),
    "long names": (exr(layer("rgba", 1, 2, 3, 4, ends=("red", "green", "blue", "alpha"))), [1, 2, 3, 4]),
    "views": (exr(layer("c.left", *OTHER) | layer("c.right", 1, 2, 3), multiView=views("right", "left")), [1, 2, 3, 1]),
    "grey views": (exr({"Y": 2, "left.Y": 9}, multiView=views("right", "left")), [2, 2, 2, 1]),
    "colour and depth": (exr(layer("", 1, 2, 3) | {"Z": 9}), [1, 2, 3, 1]),
    "grey and depth": (exr({"Y": 2, "Z": 9}), [2, 2, 2, 1]),
    "grey, alpha and depth": (exr({"Y": 2, "A": 3, "Z": 9}), [2, 2, 2, 3]),
    "no green": (exr({"R": 1, "B": 3}), [1, 0, 3, 1]),
    "red and alpha": (exr({"R": 2, "A": 3}), [2, 0, 0, 3]),
    "only alpha": (exr({"A": 3}), [0, 0, 0, 3]),
    "only depth": (exr({"Z": 3}), [3, 3, 3, 1]),
    "a vector": (exr(layer("", 1, 2, 3, ends="XYZ")), [1, 2, 3, 1]),
    "mixed types": (exr({"R": np.full((2, 2), 1, "f2"), "G": 1e6}), [1, 1e6, 0, 1]),
    "chroma": (exr({"Y": 1.2848, "RY": 0.5567, "BY": 0.5567}, {"RY": 2, "BY": 2}), [2, 1, 2, 1]),
    "XYZ": (
        exr(
            layer("", 0.9505, 1, 1.089),
            chromaticities=("chromaticities", struct.pack("<8f", 1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3)),
        ),
        [1, 1, 1, 1],
    ),
    "parts": (PARTS, [1, 2, 3, 1]),
    "the first part": (in_parts(one=layer("", 1, 2, 3), another=layer("", *OTHER)), [1, 2, 3, 1]),
}


@pytest.mark.parametrize("name", MAIN)
def test_the_main_layer(name):
    data, expected = MAIN[name]
    np.testing.assert_allclose(sampled(data), np.broadcast_to(expected, (2, 2, 4)), atol=2e-3)


@pytest.mark.parametrize(
    ("data", "channels", "expected"),
    [
        (RENDER, "View.AO", [5, 6, 7, 1]),
        (RENDER, "ao", [5, 6, 7, 1]),
        (RENDER, "Normal", [7, 8, 9, 1]),
        (RENDER, "Depth", [8, 8, 8, 1]),
        (RENDER, "View.Combined.A", [4, 4, 4, 1]),
        (MAIN["colour and depth"][0], "Z", [9, 9, 9, 1]),
        (MAIN["views"][0], "left", [9, 9, 9, 9]),
        (PARTS, "diffuse", [5, 6, 7, 1]),
        (PARTS, "diffuse.G", [6, 6, 6, 1]),
        (PARTS, "Z", [8, 8, 8, 1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_layer_or_channel_by_name(data, channels, expected):
    assert sampled(data, channels=channels)[0, 0].tolist() == expected


def test_each_layer_keeps_its_own_type():
    data = exr({"R": np.ones((2, 2), "f2"), "id": np.full((2, 2), 4_000_000_001, "u4")})
    assert files.read(data).format is info("r16_sfloat")
    assert files.read(data, channels="id").levels[0].max() == 4_000_000_001


def test_the_choices_are_named():
    with pytest.raises(UnsupportedError, match=r"channels=.*'diffuse'.*'specular'"):
        files.read(exr(layer("diffuse", *OTHER) | layer("specular", *OTHER)))
    with pytest.raises(UnsupportedError, match=r"channels=.*'height', 'rough'"):
        files.read(exr({"height": 1, "rough": 2}))
    with pytest.raises(UsageError, match=r"no layer or channel 'Mist'.*'View\.AO'"):
        files.read(RENDER, channels="Mist")
    with pytest.raises(UsageError, match=r"any of 'View\.AO', 'View\.Combined'"):
        files.read(RENDER, channels="View")
    with pytest.raises(UsageError, match="this is PNG"):
        files.read(png(np.zeros((1, 1, 3), "u1")), channels="R")
