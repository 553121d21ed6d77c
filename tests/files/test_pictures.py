import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from files.builders import bmp, by_pillow, exr, noise, png, random_texture, texture_of
from pumice import files
from pumice.errors import FileFormatError, UnsupportedError, UsageError
from pumice.files import picture_writer
from pumice.formats import Format, info

PIXELS = np.frombuffer(noise(37 * 50 * 4), np.uint8).reshape(37, 50, 4)
DEEP = np.frombuffer(noise(5 * 7 * 8), np.uint16).reshape(5, 7, 4)


def saved(mode, kind, **options):
    return by_pillow(Image.fromarray(PIXELS).convert("RGBA" if "A" in mode else "RGB").convert(mode), kind, **options)


def as_pillow_shows(data):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGBA"))


def rgba8(data):
    texture = files.read(data, usable=lambda format: format.channels == 4)
    assert (texture.format, texture.swizzle) == (info("r8g8b8a8_srgb"), "rgba")
    return texture.levels[0][0]


MODES = {
    "png": "1 L LA P RGB RGBA",
    "jpeg": "L RGB CMYK",
    "tiff": "1 L LA P RGB RGBA CMYK",
    "webp": "RGB RGBA",
    "avif": "L RGB RGBA",
    "bmp": "1 L P RGB",
    "tga": "L LA P RGB RGBA",
    "gif": "P",
    "ppm": "1 L RGB",
}


@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind, modes in MODES.items() for mode in modes.split()])
def test_pictures_read_as_pillow_shows_them(kind, mode):
    data = saved(mode, kind)
    np.testing.assert_allclose(rgba8(data), as_pillow_shows(data), atol=1 if mode == "CMYK" or kind == "tiff" else 0)


@pytest.mark.parametrize(("mode", "key"), [("P", 3), ("L", 100), ("RGB", tuple(PIXELS[0, 0, :3].tolist()))])
def test_a_transparent_colour_becomes_alpha(mode, key):
    data = saved(mode, "png", transparency=key)
    assert np.array_equal(rgba8(data), as_pillow_shows(data))


@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_gif_keeps_its_transparency(mode):
    picture, file = Image.frombytes(mode, (3, 1), bytes([0, 1, 2])), io.BytesIO()
    picture.save(file, "gif", transparency=1, optimize=False)
    assert rgba8(file.getvalue())[0, :, 3].tolist() == [255, 0, 255]


@pytest.mark.parametrize(
    ("masks", "shown"),
    [
        ((), [3, 2, 1, 255]),
        ((0xFF0000, 0xFF00, 0xFF, 0), [3, 2, 1, 255]),
        ((0xFF0000, 0xFF00, 0xFF, 0xFF000000), [3, 2, 1, 0]),
        ((0xFF000000, 0xFF0000, 0xFF00, 0xFF), [0, 3, 2, 1]),
    ],
)
def test_a_bmp_of_32_bits_has_alpha_only_where_its_masks_say(masks, shown):
    data = bmp((1, 1), 32, bytes([1, 2, 3, 0]), compression=3 if masks else 0, masks=masks, length=40 + 4 * len(masks))
    assert rgba8(data).ravel().tolist() == shown


def test_a_tiff_with_a_palette_and_alpha():
    assert np.array_equal(rgba8(saved("PA", "tiff")), as_pillow_shows(saved("PA", "tiff")))


@pytest.mark.parametrize("kind", ["jpeg", "png", "webp", "avif", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_comes_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    data = saved("RGB", kind, exif=exif)
    assert np.array_equal(rgba8(data), as_pillow_shows(data))


@pytest.mark.parametrize(
    ("channels", "srgb", "format", "swizzle"),
    [
        (1, None, "r8_srgb", "rrr1"),
        (1, False, "r8_unorm", "rrr1"),
        (2, None, "r8g8b8a8_srgb", "rgba"),
        (2, False, "r8g8_unorm", "rrrg"),
        (3, False, "r8g8b8a8_unorm", "rgba"),
    ],
)
def test_eight_bit_formats(channels, srgb, format, swizzle):
    texture = files.read(png(PIXELS[..., :channels]), srgb=srgb)
    assert (texture.format, texture.swizzle) == (info(format), swizzle)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_keep_their_numbers(channels):
    texture = files.read(png(DEEP[..., :channels]))
    assert texture.format.numeric == "unorm"
    assert np.array_equal(texture.levels[0][0, ..., :channels], DEEP[..., :channels])


def profile_chunk():
    data = saved("RGB", "png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    start = data.index(b"iCCP")
    return b"iCCP", data[start + 4 :][: int.from_bytes(data[start - 4 : start])]


@pytest.mark.parametrize(
    "chunk", [(b"sRGB", b"\0"), (b"gAMA", struct.pack(">I", 45455)), profile_chunk()], ids=range(3)
)
def test_sixteen_bit_colour_that_declares_a_curve_samples_as_its_eight_bit_copy(chunk):
    data = png(PIXELS * np.uint16(257), chunks=[chunk])
    deep, shallow = files.read(data), files.read(png(PIXELS))
    np.testing.assert_allclose(deep.levels[0], files.to_float(shallow.levels[0], shallow.format), atol=1e-6)
    assert np.array_equal(files.read(data, srgb=False).levels[0][0], PIXELS * np.uint16(257))


def test_linearising_keeps_every_sixteen_bit_code_apart():
    texture = files.read(png(np.arange(1 << 16, dtype=np.uint16).reshape(256, 256, 1)), srgb=True)
    assert (np.diff(texture.levels[0][..., 1].ravel()) > 0).all()


def test_radiance_hdr():
    texture = files.read(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n" + bytes([128, 64, 32, 132]))
    np.testing.assert_allclose(texture.levels[0].ravel(), [8, 4, 2, 1], atol=0.04)


WHOLE = {kind: saved("RGB", kind) for kind in MODES} | {
    "progressive": saved("RGB", "jpeg", progressive=True),
    "rle": saved("RGB", "tga", compression="tga_rle"),
    "lzw": saved("RGB", "tiff", compression="tiff_lzw"),
    "exr": exr({name: PIXELS[..., index].astype("f4") for index, name in enumerate("RGB")}),
    "hdr": imagecodecs.rgbe_encode(PIXELS[..., :3].astype("f4")),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_cut_picture_never_loads_half(kind):
    data = WHOLE[kind]
    assert files.read(data).size == (50, 37, 1)
    for length in np.linspace(1, len(data) * 0.95, 12, dtype=int):
        with pytest.raises(FileFormatError):
            files.read(data[:length])


def test_a_sloppy_jpeg_loads_unless_it_is_also_cut():
    start = WHOLE["jpeg"].index(b"\xff\xda")
    sloppy = WHOLE["jpeg"][:start] + b"\0\0\0" + WHOLE["jpeg"][start:]
    assert np.array_equal(rgba8(sloppy), rgba8(WHOLE["jpeg"]))
    with pytest.raises(FileFormatError):
        files.read(sloppy[:-300])


@pytest.mark.parametrize(("side", "cause"), [(8000, "cut off"), (20_000, "times the file's size"), (40_000, "under")])
def test_a_picture_that_claims_too_much_is_refused(side, cause):
    with pytest.raises(FileFormatError, match=cause):
        files.read(png(PIXELS[..., :1], size=(side, side)) + bytes(1 << 20))


def test_a_tall_gif():
    data = by_pillow(Image.fromarray(np.tile(PIXELS, (15, 1, 1))).convert("P"), "gif", transparency=3)
    assert np.array_equal(rgba8(data), as_pillow_shows(data))


def test_a_gif_that_claims_too_much_is_refused():
    with pytest.raises(FileFormatError, match="more texels than the limit"):
        files.read(WHOLE["gif"][:6] + b"\xff" * 4 + WHOLE["gif"][10:])


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("data", [WHOLE["gif"], WHOLE["bmp"], saved("P", "bmp")], ids=["gif", "bmp", "palette"])
def test_a_damaged_header_loads_or_raises_our_error(data):
    refused = 0
    for place in range(54):
        for value in (0, 1, 2, 255):
            try:
                files.read(data[:place] + bytes([value]) + data[place + 1 :])
            except (FileFormatError, UnsupportedError):
                refused += 1
    assert 0 < refused < 54 * 4


def test_loading_starts_no_threads_and_sees_a_changed_file(run_script, tmp_path):
    for kind in ("png", "jpeg"):
        Image.new("RGB", (1024, 1024)).save(tmp_path / f"big.{kind}")
    (tmp_path / "small.png").write_bytes(png(PIXELS))
    script = """
import psutil, shutil
from pumice import files
before = psutil.Process().num_threads()
assert files.read("big.png").size == files.read("big.jpeg").size == (1024, 1024, 1)
assert psutil.Process().num_threads() == before
shutil.copy("small.png", "big.png")
print(files.read("big.png").size)
"""
    assert run_script(script).stdout.strip() == "(50, 37, 1)"


@pytest.mark.parametrize(
    ("format", "texel", "swizzle", "shown"),
    [
        ("r8g8b8a8_unorm", [200, 100, 50, 3], "rgba", [200, 100, 50, 3]),
        ("b8g8r8a8_srgb", [200, 100, 50, 0], "rgba", [50, 100, 200, 0]),
        ("r8g8b8a8_srgb", [1, 2, 3, 4], "abg1", [4, 3, 2]),
        ("r8_unorm", [7], "rgba", [7]),
        ("r8g8_unorm", [7, 9], "rgba", [7, 9, 0]),
        ("r8g8_unorm", [7, 9], "rrrg", [7, 9]),
        ("r8g8_snorm", [-127, 127], "rgba", [0, 255, 0]),
        ("r5g6b5_unorm_pack16", [0x07E0], "rgba", [0, 255, 0]),
        ("r16g16b16a16_unorm", [1, 2, 60_001, 4], "rgba", [1, 2, 60_001, 4]),
        ("r32g32b32a32_sfloat", [0.5, 9, np.nan, 0.5], "rgba", [188, 255, 0, 128]),
        ("d32_sfloat", [0.25], "rgba", [16384]),
        ("s8_uint", [3], "rgba", [3]),
        ("r32g32_sint", [1000, 2], "rgba", [1000, 2, 0]),
        ("bc1_rgb_srgb_block", [0, 0xF8, 0, 0, 0, 0, 0, 0], "rgba", [255, 0, 0]),
    ],
)
def test_what_a_png_holds(format, texel, swizzle, shown):
    data = files.encode_png(texture_of(format, [[texel]], swizzle=swizzle))
    assert np.atleast_3d(imagecodecs.png_decode(data))[0, 0].tolist() == shown


@pytest.mark.parametrize("pixels", [PIXELS, DEEP, DEEP[..., :1]], ids=["rgba8", "rgba16", "grey16"])
def test_a_png_survives_loading_and_saving(pixels):
    assert np.array_equal(files.read(files.encode_png(files.read(png(pixels)))).levels[0][0], pixels)


def test_jpeg_drops_alpha_without_darkening(tmp_path):
    files.write(tmp_path / "a.JPEG", texture_of("r8g8b8a8_srgb", np.full((9, 9, 4), (200, 100, 50, 0))))
    np.testing.assert_allclose(Image.open(tmp_path / "a.JPEG").getpixel((4, 4)), (200, 100, 50), atol=2)


@pytest.mark.parametrize(
    ("format", "texel", "expected"),
    [
        ("r32g32b32a32_sfloat", [1e10, -2, 0.1, 0], np.float32([1e10, -2, 0.1, 0])),
        ("r8g8b8a8_srgb", [188, 0, 255, 51], np.float16([0.50289, 0, 1, 0.2])),
        ("r32_uint", [70_000], [70_000]),
        ("d32_sfloat", [0.1], np.float32([0.1])),
    ],
)
def test_exr_holds_what_a_shader_samples(tmp_path, format, texel, expected):
    files.write(tmp_path / "a.exr", texture_of(format, [[texel]]))
    assert np.array_equal(files.read(tmp_path / "a.exr").levels[0].ravel(), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", picture_writer.CONTAINERS)
def test_every_format_can_be_saved_as_a_picture(container):
    for format in map(info, Format):
        texture = random_texture(format.format)
        if format.is_integer or format.numeric.endswith("scaled"):
            texture = texture.with_planes(lambda level: level & 1)
        assert files.read(picture_writer.encode(texture, container)).size == (7, 5, 1), format


@pytest.mark.parametrize(("name", "value"), [("a.png", -1), ("a.png", 70_000), ("a.jpg", 256), ("a.exr", 2**24 + 1)])
def test_integers_that_do_not_fit_are_refused(tmp_path, name, value):
    with pytest.raises(UsageError, match="ktx2"):
        files.write(tmp_path / name, texture_of("r32_sint", [[[value]]]))


def test_a_picture_holds_one_layer(tmp_path):
    with pytest.raises(UsageError, match=r"3 layers.*view"):
        files.write(tmp_path / "a.png", random_texture("r8_unorm", layers=3))
