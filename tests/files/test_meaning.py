"""What a picture says about itself is followed, and a sound one is never called damaged."""

import io
import lzma
import struct
import tempfile
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import zstandard
from PIL import Image

from files.builders import bmp, by_pillow, dds, noise, picture_samples, png, sampled, tga, tiff
from pumice import files
from pumice.errors import FileFormatError, UnsupportedError
from pumice.formats import info

NOISE = np.frombuffer(noise(64 * 64 * 3), np.uint8).reshape(64, 64, 3)
SMOOTH = np.asarray(Image.fromarray(NOISE[:6, :6]).resize((200, 120), Image.BICUBIC))


def codes(data):
    """The stored numbers, from 0 to 255."""
    return np.rint(sampled(data, srgb=False) * 255).astype(int)


def test_the_canvas_of_an_animated_webp_is_clear():
    frames = [Image.new("RGBA", (32, 32)) for _ in range(3)]
    for index, frame in enumerate(frames):
        frame.paste((255, 0, 0, 200), (2 + 10 * index, 10, 10 + 10 * index, 18))
    data = by_pillow(frames[0], "webp", lossless=True, save_all=True, append_images=frames[1:])
    for _ in range(4):
        np.full((32, 32, 4), 0xAB, np.uint8)  # leaves junk where the next such array goes
        assert np.array_equal(codes(data), frames[0])


def test_a_gain_map_is_not_applied():
    # SMOOTH / 64, from imagecodecs.ultrahdr_encode. It is stored, since that encoder's threads can hang under wine.
    data = Path(__file__).with_name("gain_map.jpg").read_bytes()
    assert files.read(data).format is info("r8g8b8a8_srgb")
    assert np.array_equal(codes(data)[..., :3], Image.open(io.BytesIO(data)))


JPEGS = {
    "noise": by_pillow(NOISE, "jpeg"),
    "smooth": by_pillow(SMOOTH, "jpeg", optimize=True),
    "restarts": by_pillow(SMOOTH, "jpeg", restart_marker_blocks=4),
    "progressive": by_pillow(SMOOTH, "jpeg", progressive=True),
}


@pytest.mark.parametrize("kind", JPEGS)
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"], ids=["open", "closed"])
@pytest.mark.parametrize("missing", [0, 1, 3, 12])
def test_a_jpeg_that_ends_a_few_bytes_early_loads(kind, end, missing):
    whole, short = codes(JPEGS[kind]), codes(JPEGS[kind][: -2 - missing] + end)
    assert np.array_equal(short[:-24], whole[:-24])


@pytest.mark.parametrize("kind", ["noise", "smooth", "restarts"])
@pytest.mark.parametrize("end", [b"", b"\xff\xd9"], ids=["open", "closed"])
def test_a_jpeg_that_lacks_much_is_refused(kind, end):
    for length in np.linspace(0.5, 0.85, 8) * len(JPEGS[kind]):
        with pytest.raises(FileFormatError, match="ends early"):
            files.read(JPEGS[kind][: int(length)] + end)


def test_a_tiff_whose_strip_decodes_short_is_refused():
    with pytest.raises(FileFormatError, match="cut off"):
        files.read(tiff((8, 8), 8, 1, zlib.compress(bytes(20)), t259=8))


def test_a_whole_jpeg_may_end_in_mid_grey():
    assert (codes(by_pillow(np.full((40, 40, 3), 128, np.uint8), "jpeg"))[..., :3] == 128).all()


def test_a_jpeg_of_twelve_bits():
    data = imagecodecs.jpeg8_encode(np.full((8, 8, 3), (4095, 2048, 0), np.uint16), 100, bitspersample=12)
    np.testing.assert_allclose(sampled(data)[0, 0], (1, 0.214, 0, 1), atol=0.003)


def profile(curve):
    return bytes(128) + struct.pack(">I4s2I", 1, b"gTRC", 144, len(curve)) + curve


def iccp(curve):
    return b"iCCP", b"any name\0\0" + zlib.compress(profile(curve))


LINEAR_CURVE = b"curv" + bytes(8)
LONG_TEXT = (b"tEXt", b"Comment\0" + b"x" * 5000)


@pytest.mark.parametrize("half", [np.uint8(128), np.uint16(0x8080)], ids=["8", "16"])
@pytest.mark.parametrize(
    ("chunks", "light"),
    [
        ([LONG_TEXT, (b"sRGB", b"\0")], 0.216),
        ([(b"cICP", bytes([1, 13, 0, 1]))], 0.216),
        ([(b"cICP", bytes([1, 8, 0, 1])), (b"sRGB", b"\0")], 0.502),
        ([(b"cICP", bytes([1, 8, 0, 0]))], 112 / 219),
        ([(b"cICP", bytes([9, 16, 0, 1]))], 0.4634),
        ([(b"cICP", bytes([9, 18, 0, 1]))], 0.317),
        ([(b"gAMA", struct.pack(">I", 100_000))], 0.502),
        ([(b"gAMA", struct.pack(">I", 55_556))], 0.502**1.8),
        ([(b"gAMA", struct.pack(">I", 100_000)), (b"sRGB", b"\0")], 0.216),
        ([iccp(LINEAR_CURVE)], 0.502),
        ([iccp(b"curv" + struct.pack(">4xIH", 1, 256))], 0.502),
        ([iccp(b"curv" + struct.pack(">4xI3H", 3, 0, 32768, 65535))], 0.502),
        ([iccp(b"curv" + struct.pack(">4xI3H", 3, 0, 14000, 65535))], 0.216),
        ([iccp(b"para" + struct.pack(">8xi", 65536))], 0.502),
    ],
)
def test_a_pngs_transfer_function(half, chunks, light):
    data = png(np.full((1, 1, 4), half), chunks=chunks)
    np.testing.assert_allclose(sampled(data).ravel(), [light] * 3 + [0.502], atol=0.003)
    assert codes(data).ravel().tolist() == [128] * 4


@pytest.mark.parametrize("kind", ["jpeg", "tiff", "webp", "avif"])
def test_a_linear_profile_gives_unorm(kind):
    assert files.read(by_pillow(SMOOTH, kind, icc_profile=profile(LINEAR_CURVE))).format is info("r8g8b8a8_unorm")


@pytest.mark.parametrize(("bits", "transfer", "light"), [(10, 13, 0.214), (12, 8, 0.5), (10, 16, 0.4544)])
def test_a_deep_avif(bits, transfer, light):
    pixels = np.full((8, 8, 3), 1 << bits - 1, np.uint16)
    data = imagecodecs.avif_encode(pixels, 100, bitspersample=bits, transfer=transfer, numthreads=1)
    np.testing.assert_allclose(sampled(data)[0, 0], [light] * 3 + [1], atol=0.005)


@pytest.mark.parametrize("compressed", [False, True])
def test_imagemagicks_exif(compressed):
    exif = Image.Exif()
    exif[0x112] = 6
    text = f"\nexif\n{len(exif.tobytes())}\n{exif.tobytes().hex()}\n".encode()
    chunk = b"Raw profile type exif\0" + (b"\0" + zlib.compress(text) if compressed else text)
    assert files.read(png(NOISE[:1], chunks=[(b"zTXt" if compressed else b"tEXt", chunk)])).size == (1, 64, 1)


RED, CLEAR_RED = [255, 0, 0, 255], [255, 0, 0, 0]
FIRST_TEXELS = {
    "tiff: white is 0": (tiff((1, 1), 16, 0, bytes(2)), [255] * 4),
    "tiff: white is 0, 1 bit": (tiff((1, 1), 1, 0, b"\x80"), [0, 0, 0, 255]),
    "tiff: white is 0, 4 bits": (tiff((1, 1), 4, 0, b"\x50"), [170, 170, 170, 255]),
    "tiff: white is 0, float": (tiff((1, 1), 32, 0, np.float32(0.2).tobytes(), t339=3), [204, 204, 204, 255]),
    "tiff: white is 0, alpha": (tiff((1, 1), 8, 0, b"\5\7", samples=2, t338=2), [250, 250, 250, 7]),
    "tiff: 12 bits": (tiff((1, 1), 12, 1, b"\xff\xf0"), [255] * 4),
    "tiff: grey and depth": (tiff((1, 1), 8, 1, b"\5\7", samples=2, t338=0), [5, 5, 5, 255]),
    "tiff: grey, depth and alpha": (tiff((1, 1), 8, 1, b"\5\6\7", samples=3, t338=(0, 2)), [5, 5, 5, 7]),
    "tiff: RGB and a spare": (tiff((1, 1), 8, 2, b"\xff\0\0\0", samples=4, t338=0), RED),
    "tiff: CMYK, 16 bits": (tiff((1, 1), 16, 5, b"\0\0\xff\xff\xff\xff\0\0", samples=4), RED),
    "tiff: CMYK and alpha": (tiff((1, 1), 8, 5, b"\0\xff\xff\0\0", samples=5, t338=2), CLEAR_RED),
    "tiff: Lab grey": (tiff((1, 1), 8, 8, b"\x80\0\0", samples=3), [119, 119, 119, 255]),
    "tiff: Lab blue": (tiff((1, 1), 16, 8, struct.pack("<H2h", 19377, 17484, -28680), samples=3), [0, 0, 255, 255]),
    "tiff: ICC Lab": (tiff((1, 1), 8, 9, b"\xff\x80\x80", samples=3), [255] * 4),
    "tiff: YCbCr": (tiff((2, 2), 8, 6, bytes([76] * 4 + [85, 255]), samples=3, t530=(2, 2)), RED),
    "tiff: zstd": (tiff((1, 1), 8, 1, zstandard.compress(b"\5"), t259=50000), [5, 5, 5, 255]),
    "tiff: LZMA": (tiff((1, 1), 8, 1, lzma.compress(b"\5"), t259=34925), [5, 5, 5, 255]),
    "tga: padding": (tga((1, 1), 32, b"\0\0\xff\0"), RED),
    "tga: undeclared alpha": (tga((2, 1), 32, b"\0\0\xff\0\0\0\0\xff"), CLEAR_RED),
    "tga: declared alpha": (tga((1, 1), 32, b"\0\0\xff\0", descriptor=0x28), CLEAR_RED),
    "tga: undefined data": (tga((1, 1), 32, b"\0\0\xff\7", descriptor=0x28, alpha_kind=2), RED),
    "tga: alpha by the extension": (tga((1, 1), 32, b"\0\0\xff\0", alpha_kind=3), CLEAR_RED),
    "tga: 16 bits": (tga((2, 1), 16, b"\0\x7c\0\x80"), RED),
    "tga: 16 bits with alpha": (tga((1, 1), 16, b"\0\x7c", descriptor=0x21), CLEAR_RED),
    "tga: a map from 5": (tga((1, 1), 8, b"\0\0\0\0\0\xff\6", kind=1, palette=(5, 2, 24)), RED),
    "tga: a run over rows": (tga((2, 2), 24, b"\x83\0\0\xff", kind=10), RED),
    "bmp: 4:4:4:4": (
        bmp((1, 1), 16, b"\x21\x43\0\0", compression=3, masks=(0xF00, 0xF0, 0xF, 0xF000), length=108),
        [51, 34, 17, 68],
    ),
    "bmp: 10 bits": (
        bmp((1, 1), 32, b"\xff\3\0\0", compression=6, masks=(0x3FF, 0xFFC00, 0x3FF00000, 3 << 30)),
        CLEAR_RED,
    ),
    "bmp: bottom up": (bmp((1, 2), 16, bytes(4) + b"\0\xf8\0\0", compression=3, masks=(0xF800, 0x7E0, 0x1F)), RED),
    "hdr: XYZE": (
        b"#?RADIANCE\nFORMAT=32-bit_rle_xyze\n\n-Y 1 +X 1\n" + bytes([122, 128, 139, 128]),
        [128, 128, 128, 255],
    ),
    "hdr: trailing bytes": (b"#?RGBE\n\n-Y 1 +X 1\n" + bytes([128, 0, 0, 129]) + b"\n", RED),
    "pbm: text": (b"P1\n# note\n2 1\n01", [255] * 4),
    "pgm: to 15": (b"P2 1 1 15\n5\n", [85, 85, 85, 255]),
    "ppm: to 1023": (b"P6 1 1 1023\n\3\xff\0\0\0\0", RED),
    "pam": (b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 4\nMAXVAL 255\nTUPLTYPE RGB_ALPHA\nENDHDR\n\xff\0\0\0", CLEAR_RED),
    "pfm: bottom up": (b"PF\n1 2\n1.0\n" + struct.pack(">6f", 0, 0, 1, 1, 0, 0), RED),
}


@pytest.mark.parametrize("name", FIRST_TEXELS)
def test_colour_models_and_alpha(name):
    data, expected = FIRST_TEXELS[name]
    np.testing.assert_allclose(codes(data)[0, 0], expected, atol=2 if name.endswith(("XYZE", "YCbCr", "blue")) else 0)


UPRIGHT = np.arange(1, 7, dtype=np.uint8).reshape(2, 3) * 40
STORED = {
    "-Y+X": UPRIGHT,
    "-Y-X": UPRIGHT[:, ::-1],
    "+Y-X": UPRIGHT[::-1, ::-1],
    "+Y+X": UPRIGHT[::-1],
    "+X-Y": UPRIGHT.T,
    "-X-Y": UPRIGHT.T[::-1],
    "-X+Y": UPRIGHT.T[::-1, ::-1],
    "+X+Y": UPRIGHT.T[:, ::-1],
}


@pytest.mark.parametrize(("orientation", "order"), list(enumerate(STORED, 1)))
def test_scan_orders(orientation, order):
    grey = STORED[order]
    rows, columns = grey.shape
    header = f"#?RADIANCE\n\n{order[:2]} {rows} {order[2:]} {columns}\n".encode()
    chroma = np.dstack([grey, *[np.full_like(grey, 128)] * 2])
    samples = [
        header + np.dstack([grey] * 3 + [np.full_like(grey, 128)]).tobytes(),
        tiff((columns, rows), 8, 1, grey.tobytes(), t274=orientation),
        tiff((columns, rows), 8, 6, chroma.tobytes(), samples=3, t274=orientation, t530=(1, 1)),
    ]
    if orientation <= 4:
        samples.append(tga((3, 2), 8, grey.tobytes(), kind=3, descriptor=(0x20, 0x30, 0x10, 0)[orientation - 1]))
    for data in samples:
        np.testing.assert_allclose(codes(data)[..., 0], UPRIGHT, atol=1)


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (b"\xabKTX 11\xbb\r\n\x1a\n", "KTX version 1"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (by_pillow(SMOOTH, "jpeg2000"), "JPEG 2000"),
        (by_pillow(SMOOTH, "ico"), "icon"),
        (by_pillow(SMOOTH, "pcx"), "PCX"),
        (by_pillow(SMOOTH, "sgi"), "SGI"),
        (by_pillow(NOISE, "qoi"), "QOI"),
        (b"8BPS\0\1", "Photoshop"),
        (imagecodecs.jpegls_encode(SMOOTH), "JPEG-LS"),
        (JPEGS["noise"].replace(b"\xff\xc0", b"\xff\xc5", 1), "hierarchical"),
        (png(NOISE)[:8] + b"\0\0\0\4CgBI" + bytes(8) + png(NOISE)[8:], "Apple"),
        (tiff((1, 1), 8, 32803, b"\0"), "CFA"),
        (tiff((1, 1), 4, 1, b"\0", t259=32809), "THUNDERSCAN"),
        (bmp((1, 1), 0, png(NOISE), compression=5), "holds a PNG"),
        (tga((1, 1), 24, bytes(3), descriptor=0x40), "interleaved"),
        (dds((1, 1), bytes(1026), bits=16, pixel_flags=0x21), "A8P8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_that_does_not_load_is_named(data, name):
    with pytest.raises(UnsupportedError, match=name):
        files.read(data)


def test_nothing_goes_through_a_temporary_file(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/no such folder")
    for data in [*picture_samples(), dds((8, 8), noise(64), dxgi=95)]:
        assert not files.read(data, usable=lambda format: not format.compression).format.compression
