import math
import struct
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
import zstandard

from files.builders import ktx2, noise, random_texture, sampled, uastc_block, written
from pumice import files
from pumice.errors import FileFormatError, UnsupportedError, UsageError
from pumice.files import dfd
from pumice.formats import Format, info


def everything(texture):
    planes = [(plane.shape, plane.dtype, plane.tobytes()) for plane in texture.levels + (texture.stencil or [])]
    return {name: value for name, value in vars(texture).items() if name not in ("levels", "stencil", "origin")}, planes


@pytest.mark.parametrize("zstd", [0, 3])
def test_every_format_round_trips_in_a_well_formed_file(zstd):
    for format in (info(name) for name in Format if "scaled" not in name):
        texture = random_texture(format.format, (13, 7, 1), layers=2, array=True)
        data = written(texture, "ktx2", zstd=zstd)
        assert everything(files.read(data)) == everything(texture), format
        scheme, dfd_start, dfd_length, keys_start, keys_length = struct.unpack_from("<5I", data, 44)
        assert (scheme, dfd_start, keys_start) == (2 if zstd else 0, 80 + 24 * 4, dfd_start + dfd_length)
        assert data[dfd_start + 20] == dfd.block_bytes(format)
        end, alignment = keys_start + keys_length, 1 if zstd else math.lcm(dfd.block_bytes(format), 4)
        for mip in reversed(range(4)):  # the smallest first, with only the padding that is needed
            start, length, unpacked = struct.unpack_from("<3Q", data, 80 + 24 * mip)
            assert start == end + -end % alignment and not any(data[end:start]), format
            end = start + length
            assert len(zstandard.decompress(data[start:end]) if zstd else data[start:end]) == unpacked
        assert end == len(data)


def test_prohibited_formats_load_but_are_not_written():
    texture = files.read(ktx2("r8g8_uscaled", (1, 1), [b"\1\2"]))
    assert (texture.format, texture.levels[0].ravel().tolist()) == (info("r8g8_uscaled"), [1, 2])
    with pytest.raises(UsageError, match=r"prohibits r8g8_uscaled\. Use r8g8_uint"):
        written(texture, "ktx2")
    with pytest.raises(UsageError, match="prohibits 3D"):
        written(random_texture("d16_unorm", (2, 2, 2), dimensions=3), "ktx2")


def test_blocks_always_have_a_height_and_a_level_count():
    texture = random_texture("bc4_unorm_block", (1, 1, 1), dimensions=1, wants_mips=True)
    assert struct.unpack_from("<6I", written(texture, "ktx2"), 20) == (1, 1, 0, 0, 1, 1)


@pytest.mark.parametrize("format", ["r8g8b8a8_unorm", "r16g16b16a16_unorm", "a2b10g10r10_unorm_pack32", "r16_sfloat"])
@pytest.mark.parametrize(("transfer", "light"), [(0, 0.5), (1, 0.5), (2, 0.214), (8, 0.3145), (10, 0.4544)])
def test_the_descriptors_transfer_function_is_followed(format, transfer, light):
    data = bytearray(ktx2(format, (1, 1), [files.from_float([0.5] * 4, format).tobytes()]))
    data[104 + 14] = transfer
    assert sampled(data)[0, 0, 0] == pytest.approx(light, rel=0.03)
    assert files.read(data, srgb=False).format is info(format)


@pytest.mark.parametrize(
    "shape",
    [
        {"size": (9, 1, 1), "dimensions": 1},
        {"size": (9, 1, 1), "dimensions": 1, "layers": 3, "array": True},
        {"size": (9, 1, 1), "array": True},
        {"size": (5, 3, 9), "dimensions": 3},
        {"size": (5, 3, 1), "dimensions": 3},
        {"size": (3, 3, 1), "layers": 6, "cube": True},
        {"size": (3, 3, 1), "layers": 12, "cube": True, "array": True},
        {"size": (1, 1, 1), "wants_mips": True, "swizzle": "b0r1"},
    ],
)
def test_every_shape_round_trips(tmp_path, shape):
    texture = random_texture("r16g16b16_sfloat", **shape).with_planes(lambda level: level[:, ::-1, ::-1])
    files.write(tmp_path / "a.ktx2", texture)
    assert everything(files.read(tmp_path / "a.ktx2")) == everything(texture)


@pytest.mark.parametrize(
    ("format", "words"),
    [
        ("r8g8_snorm", "10101 0 2 0 40070000 0 ffffff81 7f 41070008 0 ffffff81 7f"),
        ("r32_sint", "1 0 4 0 401f0000 0 ffffffff 1"),
        ("r5g6b5_unorm_pack16", "10101 0 2 0 2040000 0 0 1f 1050005 0 0 3f 4000b 0 0 1f"),
        ("d24_unorm_s8_uint", "1 0 4 0 d070000 0 0 1 e170008 0 0 ffffff"),
        ("bc3_srgb_block", "20182 303 10 0 1f3f0000 0 0 ffffffff 3f0040 0 0 ffffffff"),
        ("bc4_snorm_block", "10183 303 8 0 403f0000 0 80000000 7fffffff"),
        ("etc2_r8g8b8a1_unorm_block", "101a1 303 8 0 23f0000 0 0 ffffffff f3f0000 0 0 ffffffff"),
        ("astc_8x5_sfloat_block", "101a2 407 10 0 c07f0000 0 bf800000 3f800000"),
    ],
)
def test_format_descriptors(format, words):
    built = np.frombuffer(dfd.build(info(format)), "<u4").tolist()
    assert built[:3] == [4 * len(built), 0, (4 * len(built) - 4) << 16 | 2]
    assert built[3:] == [int(word, 16) for word in words.split()]


def test_stencil_is_the_low_byte_beside_24_bit_depth():
    texture = files.read(ktx2("d24_unorm_s8_uint", (1, 1), [b"\x09\1\2\3"]))
    assert (texture.levels[0].item(), texture.stencil[0].item()) == (0x030201, 9)


@pytest.mark.parametrize("scheme", [0, 2, 3])
def test_supercompression(scheme):
    levels = [noise(60), noise(8)]
    texture = files.read(ktx2("r8g8b8a8_unorm", (5, 3), levels, scheme=scheme))
    assert [level.tobytes() for level in texture.levels] == levels


def test_level_count_zero_and_swizzle():
    texture = files.read(ktx2("r8g8_unorm", (4, 4), [noise(32)], mips=0, keys={"KTXswizzle": "rrrg"}))
    assert (texture.wants_mips, len(texture.levels), texture.swizzle) == (True, 1, "rrrg")


@pytest.mark.parametrize(
    ("orientation", "size", "expected"),
    [("rd", (2, 2), b"abcd"), ("ru", (2, 2), b"cdab"), ("lu", (2, 2), b"dcba"), ("ruo", (1, 2, 2), b"dcba")],
)
def test_orientation(orientation, size, expected):
    texture = files.read(ktx2("r8_unorm", size, [b"abcd"], keys={"KTXorientation": orientation}))
    assert texture.levels[0].tobytes() == expected


def test_bottom_up_blocks_of_an_odd_height_come_out_upright():
    levels = [noise(64), noise(16)]
    stored = files.decode(files.read(ktx2("bc3_srgb_block", (5, 7), levels)))
    upright = files.read(ktx2("bc3_srgb_block", (5, 7), levels, keys={"KTXorientation": "ru"}))
    assert everything(upright) == everything(stored.with_planes(lambda level: level[:, ::-1]))


UASTC_CUBE = [b"".join(uastc_block(face * 40, 20, mip * 200, 128) for face in range(6)) for mip in range(3)]


@pytest.mark.parametrize(
    ("families", "format"),
    [
        (("ASTC LDR", "BC"), "astc_4x4_srgb_block"),
        (("BC", "ETC2"), "bc7_srgb_block"),
        (("ETC2",), "etc2_r8g8b8a8_srgb_block"),
        ((), "r8g8b8a8_srgb"),
    ],
)
def test_basis_becomes_the_best_usable_format(families, format):
    data = ktx2(0, (4, 4), UASTC_CUBE[:2], faces=6, model=166, channel=3, scheme=2)
    texture = files.read(data, srgb=True, usable=lambda format: format.compression in ("", *families))
    assert texture.format is info(format)
    corners = [level[:, 0, 0] for level in files.decode(texture).levels]
    expected = [[(face * 40, 20, mip * 200, 128) for face in range(6)] for mip in range(2)]
    np.testing.assert_allclose(corners, expected, atol=12 if "etc2" in format else 1)


def test_uastc_is_the_same_from_zlib():
    plain, packed = (files.read(ktx2(0, (4, 4), UASTC_CUBE, faces=6, model=166, scheme=scheme)) for scheme in (0, 3))
    assert everything(packed) == everything(plain)


@pytest.mark.parametrize(("keys", "swizzle"), [({}, "ra01"), ({"KTXswizzle": "rrrg"}, "rrra")])
def test_two_channel_basis_finds_green_in_alpha(keys, swizzle):
    assert files.read(ktx2(0, (4, 4), [uastc_block(1, 1, 1, 2)], model=166, channel=5, keys=keys)).swizzle == swizzle


def test_basis_without_its_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "opengl_basisu", None)
    with pytest.raises(UnsupportedError, match="pip install opengl-basisu"):
        files.read(ktx2(0, (4, 4), [uastc_block(1, 2, 3, 4)], model=166))


@pytest.mark.parametrize(("scheme", "compress"), [(2, zstandard.compress), (3, zlib.compress)])
@pytest.mark.parametrize(("side", "cause"), [(4, "more than"), (20_000, "times the file's size"), (65_536, "under")])
def test_a_bomb_is_refused_without_being_unpacked(scheme, compress, side, cause):
    data = ktx2("r32_uint", (side, side), [compress(bytes(8 << 20))], scheme=scheme, claim=side * side * 4)
    tracemalloc.start()
    try:
        with pytest.raises(FileFormatError, match=cause):
            files.read(data)
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (ktx2("r8_unorm", (2, 2), [b"abcd"])[:-1], FileFormatError, "cut off"),
        (ktx2("r8_unorm", (2, 2), [b"abc"]), FileFormatError, "need 4"),
        (ktx2("r8_unorm", (1, 1), [b"a", b"b"]), FileFormatError, "2 mips"),
        (ktx2("r8_unorm", (1, 1), [b"ab"], faces=2), FileFormatError, "2 faces"),
        (ktx2("r8_unorm", (1, 1), [b"a"], keys={"KTXswizzle": "xyzw"}), FileFormatError, "KTXswizzle"),
        (ktx2("r8_unorm", (2, 2), [b"not zstd"], scheme=2, claim=4), FileFormatError, "damaged"),
        (ktx2("r8_unorm", (2, 2), [zlib.compress(b"abc")], scheme=3, claim=4), FileFormatError, "less than"),
        (ktx2("r8_unorm", (1, 1), [b"a"], scheme=1), FileFormatError, "BasisLZ"),
        (ktx2(0, (4, 4), [b"a"], scheme=1, model=163), FileFormatError, "codebooks"),
        (ktx2("r8_unorm", (1, 1), [b"a"], scheme=9), UnsupportedError, "scheme 9"),
        (ktx2("r8_unorm", (1, 1, 1), [b"ab"], layers=2), UnsupportedError, "array of 3D"),
        (ktx2(1000156000, (2, 1), [b"abcd"]), UnsupportedError, "video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_path_and_the_cause(tmp_path, data, error, cause):
    (tmp_path / "bad.ktx2").write_bytes(data)
    with pytest.raises(error, match=rf"bad\.ktx2: .*{cause}"):
        files.read(tmp_path / "bad.ktx2")
