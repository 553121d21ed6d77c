"""Public files, against their header facts and reference pictures. They need `--corpus=FOLDER`."""

import json
import struct

import numpy as np
from PIL import Image, ImageOps

from pumice import files
from pumice.files import dfd
from pumice.formats import info


def entries(corpus, key="container"):
    facts = json.loads((corpus / "facts.json").read_text(encoding="utf-8"))
    found = [(corpus / name, fact) for name, fact in facts.items() if fact.get(key) and not name.startswith("gltf")]
    assert found
    return found


def shown(path):
    """Mip 0 as the references show it: 8-bit codes, with signed values moved to unsigned."""
    texture = files.decode(files.read(path, srgb=False))
    rgba = files.convert(texture, info("r32g32b32a32_sfloat")).levels[0][0]
    if texture.format.numeric == "snorm":
        rgba = rgba / 2 + 0.5
    channels = texture.format.channels if texture.swizzle == "rgba" and not texture.format.packed else 4
    return np.clip(rgba[..., :channels], 0, 1) * 255


def test_shapes(corpus):
    for path, fact in entries(corpus):
        texture = files.read(path)
        size = (fact["width"], fact["height"], fact["depth"])
        if fact["container"] == "jpg":
            size = (*ImageOps.exif_transpose(Image.open(path)).size, 1)
        shape = (texture.size, len(texture.levels), texture.layers, texture.cube)
        assert shape == (size, fact["mips"], fact["layers"] * fact["faces"], fact["faces"] == 6), path
        if fact["container"] == "ktx2" and fact["header"]["vkFormat"]:
            assert texture.format is info(fact["format"]), path


def test_reference_pictures(corpus):
    for path, fact in entries(corpus, "reference_png"):
        ours = shown(path)
        theirs = np.asarray(Image.open(corpus / fact["reference_png"]).convert("RGBA"))[..., : ours.shape[-1]]
        np.testing.assert_allclose(ours, theirs, atol=2, err_msg=str(path))


def test_eight_bit_pictures_match_pillow(corpus):
    for path, fact in entries(corpus):
        if fact["container"] in ("png", "jpg") and "16" not in fact["format"]:
            theirs = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
            np.testing.assert_allclose(shown(path), theirs, atol=1.01, err_msg=str(path))


def test_basis_and_twin_files(corpus):
    for key in ("reference_ktx2", "same_texels_as"):
        for path, fact in entries(corpus, key):
            ours = files.read(path, usable=lambda format: not format.compression)
            assert np.array_equal(ours.levels[0], files.read(corpus / fact[key]).levels[0]), path


def test_format_descriptors_match_other_writers(corpus):
    for path, fact in entries(corpus):
        if fact["container"] == "ktx2" and fact["header"]["vkFormat"]:
            data = path.read_bytes()
            start, length = struct.unpack_from("<2I", data, 48)
            ours, theirs = dfd.build(info(fact["format"])), data[start : start + length]
            assert ours[:13] + ours[15:] == theirs[:13] + theirs[15:], path  # primaries and transfer may be chosen
