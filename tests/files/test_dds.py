import numpy as np
import pytest

from files.builders import dds, noise, sampled
from pumice import files
from pumice.errors import FileFormatError, UnsupportedError
from pumice.formats import info


def rgba8(data):
    return files.convert(files.read(data), info("r8g8b8a8_unorm")).levels[0][0]


@pytest.mark.parametrize("pitch", [0, 1, 10_000])
@pytest.mark.parametrize("trailing", [b"", b"extra"])
def test_a_wrong_pitch_a_short_chain_and_trailing_bytes_load(pitch, trailing):
    payload = noise(4 * (64 + 16))
    texture = files.read(dds((8, 8), payload + trailing, mips=2, pitch=pitch, flags=0x100F))
    assert [level.tobytes() for level in texture.levels] == [payload[:256], payload[256:]]


@pytest.mark.parametrize(
    ("fourcc", "format"),
    [
        (b"BC5U", "bc5_unorm_block"),
        (b"ATI2", "bc5_unorm_block"),
        (b"A2XY", "bc5_unorm_block"),
        (b"BC7L", "bc7_unorm_block"),
        (bytes([21]), "b8g8r8a8_unorm"),
        (b"BC4S", "bc4_snorm_block"),
        (b"DXT3", "bc2_unorm_block"),
        (bytes([113]), "r16g16b16a16_sfloat"),
        (bytes([114]), "r32_sfloat"),
    ],
)
def test_fourcc(fourcc, format):
    assert files.read(dds((4, 4), noise(128), fourcc=fourcc)).format is info(format)


@pytest.mark.parametrize(
    ("dxgi", "format"),
    [
        (10, "r16g16b16a16_sfloat"),
        (24, "a2b10g10r10_unorm_pack32"),
        (35, "r16g16_unorm"),
        (41, "r32_sfloat"),
        (56, "r16_unorm"),
        (85, "r5g6b5_unorm_pack16"),
        (91, "b8g8r8a8_srgb"),
        (99, "bc7_srgb_block"),
        (134, "astc_4x4_unorm_block"),
        (187, "astc_12x12_srgb_block"),
    ],
)
def test_dxgi(dxgi, format):
    assert files.read(dds((1, 1), noise(16), dxgi=dxgi)).format is info(format)


def test_blocks_of_an_odd_size_are_untouched():
    sizes = [8 * count for count in (33 * 17, 16 * 9, 8 * 4, 4 * 2, 2, 1, 1, 1)]
    payload = noise(sum(sizes))
    texture = files.read(dds((129, 66), payload, fourcc=b"DXT1", mips=8))
    assert (texture.size, [level.nbytes for level in texture.levels]) == ((129, 66, 1), sizes)
    assert b"".join(level.tobytes() for level in texture.levels) == payload


@pytest.mark.parametrize(
    ("header", "layers", "cube", "array"),
    [
        ({"dxgi": 28, "misc": 4}, 6, True, False),
        ({"dxgi": 28, "misc": 4, "count": 2}, 12, True, True),
        ({"dxgi": 28, "count": 3}, 3, False, True),
        ({"dxgi": 28, "count": 0}, 1, False, False),
        ({"caps2": 0xFE00}, 6, True, False),
        ({"caps2": 0x0E00}, 2, False, True),
    ],
)
def test_each_layer_holds_its_own_chain(header, layers, cube, array):
    payload = b"".join(bytes([layer]) * 16 + bytes([100 + layer]) * 4 for layer in range(layers))
    texture = files.read(dds((2, 2), payload, mips=2, **header))
    assert (texture.layers, texture.cube, texture.array) == (layers, cube, array)
    assert texture.levels[0][:, 1, 1, 3].tolist() == list(range(layers))
    assert texture.levels[1][:, 0, 0, 0].tolist() == list(range(100, 100 + layers))


@pytest.mark.parametrize("header", [{"caps2": 0x200000}, {"dxgi": 28, "resource": 4}])
def test_a_volume_halves_its_depth(header):
    payload = noise(4 * (16 + 2 + 1))
    texture = files.read(dds((2, 2, 4), payload, mips=3, **header))
    assert (texture.dimensions, [len(level) for level in texture.levels]) == (3, [4, 2, 1])
    assert b"".join(level.tobytes() for level in texture.levels) == payload


@pytest.mark.parametrize(("size", "resource"), [((2, 2), 3), ((2, 2, 1), 3), ((2, 2, 4), 4)])
def test_a_missing_resource_dimension_follows_from_the_size(size, resource):
    sloppy, clean = (files.read(dds(size, noise(64), dxgi=28, resource=value)) for value in (0, resource))
    assert (sloppy.dimensions, sloppy.levels[0].tobytes()) == (clean.dimensions, clean.levels[0].tobytes())


def test_a_fourcc_without_its_flag_loads():
    data = dds((4, 4), noise(8), fourcc=b"DXT1")
    assert files.read(data[:80] + bytes(4) + data[84:]).format is files.read(data).format


def test_levels_past_one_texel_are_skipped():
    texture = files.read(dds((1, 1), bytes([1, 2, 3, 4]), dxgi=61, mips=2, count=2))
    assert [level.ravel().tolist() for level in texture.levels] == [[1, 3]]


@pytest.mark.parametrize(
    ("bits", "masks", "pixel_flags", "word", "expected"),
    [
        (32, (0xFF0000, 0xFF00, 0xFF, 0xFF000000), 0x41, 0x04010203, [1, 2, 3, 4]),
        (32, (0xFF0000, 0xFF00, 0xFF, 0xFF000000), 0x40, 0x04010203, [1, 2, 3, 255]),
        (32, (0xFF000000, 0xFF0000, 0xFF00, 0xFF), 0x41, 0x01020304, [1, 2, 3, 4]),
        (32, (0x3FF, 0xFFC00, 0x3FF00000, 0), 0x40, 0x3FF, [255, 0, 0, 255]),
        (24, (0xFF0000, 0xFF00, 0xFF, 0), 0x40, 0x010203, [1, 2, 3, 255]),
        (16, (0x7C00, 0x3E0, 0x1F, 0), 0x40, 0x7C00, [255, 0, 0, 255]),
        (16, (0xF00, 0xF0, 0xF, 0xF000), 0x41, 0x4123, [17, 34, 51, 68]),
        (8, (0xE0, 0x1C, 0x3, 0), 0x40, 0x1D, [0, 255, 85, 255]),
        (8, (0xFF, 0, 0, 0), 0x20000, 7, [7, 7, 7, 255]),
        (8, (0xFF, 0xFF, 0xFF, 0), 0x40, 7, [7, 7, 7, 255]),
        (8, (0xFF000000,) * 4, 0x20000, 7, [7, 7, 7, 255]),
        (8, (0x0F, 0, 0, 0xF0), 0x20001, 0x21, [17, 17, 17, 34]),
        (16, (0xFF, 0, 0, 0xFF00), 0x20001, 0x0907, [7, 7, 7, 9]),
        (8, (0, 0, 0, 0xFF), 0x2, 7, [0, 0, 0, 7]),
        (16, (0xFF, 0xFF00, 0, 0), 0x80000, 0x817F, [255, 0, 0, 255]),
    ],
)
def test_masks(bits, masks, pixel_flags, word, expected):
    data = dds((1, 1), word.to_bytes(bits // 8, "little"), bits=bits, masks=masks, pixel_flags=pixel_flags)
    assert rgba8(data)[0, 0].tolist() == expected


TEN_BITS = (0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000)


def by_tool(data, tool, version=0):
    return data[:68] + tool + version.to_bytes(4, "little") + data[76:]


@pytest.mark.parametrize(("masks", "red_at"), [(TEN_BITS, 0), ((*TEN_BITS[2::-1], TEN_BITS[3]), 20)])
def test_ten_bit_masks_are_reversed_unless_the_writer_is_known_to_mean_them(masks, red_at):
    data = dds((1, 1), (3 << 30 | 0x3FF << red_at).to_bytes(4, "little"), masks=masks)
    assert rgba8(data)[0, 0].tolist() == [255, 0, 0, 255]
    assert rgba8(by_tool(data, b"NVTT"))[0, 0].tolist() == [0, 0, 255, 255]


@pytest.mark.parametrize(
    ("tool", "srgb", "numeric"), [(b"NVTT", None, "srgb"), (b"NVTT", False, "unorm"), (b"none", None, "unorm")]
)
def test_nvidias_srgb_flag(tool, srgb, numeric):
    data = by_tool(dds((1, 1), noise(4), pixel_flags=0x40000041), tool)
    assert files.read(data, srgb=srgb).format.numeric == numeric


def test_nvidias_exporter_counted_a_cubes_faces():
    assert files.read(by_tool(dds((1, 1), noise(24), dxgi=28, misc=4, count=6), b"NVT3")).layers == 6


@pytest.mark.parametrize(
    ("model", "rgba"), [(b"YCG1", [227, 100, 0, 8]), (b"YCG2", [164, 100, 36, 255]), (b"AEXP", [100, 50, 3, 255])]
)
def test_gimps_colour_models(model, rgba):
    block = bytes([100, 100, *[0] * 6]) + (31 << 11 | 32 << 5 | 1).to_bytes(2, "little") + bytes(6)
    data = dds((4, 4), block, fourcc=b"DXT5")
    data = data[:32] + b"GIMP-DDS\0\0\0\0" + model + data[48:]
    np.testing.assert_allclose(sampled(data)[0, 0] * 255, rgba, atol=2.1)
    assert files.read(data, srgb=False).format is info("bc3_unorm_block")


def test_palette():
    palette = noise(1024)
    assert rgba8(dds((2, 1), palette + b"\2\0", bits=8, pixel_flags=0x21)).tobytes() == palette[8:12] + palette[:4]


@pytest.mark.parametrize("rows", [b"abc_def_", b"abcdef"])
def test_rows_that_claim_padding_load_with_or_without_it(rows):
    data = dds((1, 2), rows, bits=24, masks=(0xFF, 0xFF00, 0xFF0000, 0), flags=0x100F, pitch=4)
    assert files.read(data).levels[0].tobytes() == b"abcdef"


@pytest.mark.parametrize(
    ("dxgi", "texel", "depth"), [(45, b"\1\2\3\x09", 0x030201), (20, np.float32(0.5).tobytes() + b"\x09\0\0\0", 0.5)]
)
def test_depth_and_stencil_are_split(dxgi, texel, depth):
    texture = files.read(dds((2, 1), texel * 2, dxgi=dxgi))
    assert (texture.levels[0].ravel().tolist(), texture.stencil[0].ravel().tolist()) == ([depth] * 2, [9, 9])


def test_srgb_picks_the_twin():
    assert files.read(dds((4, 4), noise(8), fourcc=b"DXT1"), srgb=True).format is info("bc1_rgba_srgb_block")
    assert files.read(dds((1, 1), noise(4), dxgi=29), srgb=False).format is info("r8g8b8a8_unorm")


def test_srgb_leaves_the_alpha_of_luminance_linear():
    texture = files.read(dds((1, 1), b"\7\x09", bits=16, masks=(0xFF, 0, 0, 0xFF00), pixel_flags=0x20001), srgb=True)
    assert (texture.format, texture.levels[0].ravel().tolist()) == (info("r8g8b8a8_srgb"), [7, 7, 7, 9])


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        (dds((4, 4), noise(63)), FileFormatError, "cut off"),
        (dds((4, 4), noise(64), mips=3), FileFormatError, "cut off"),
        (dds((60_000, 60_000), b""), FileFormatError, "cut off"),
        (dds((70_000, 1), b""), FileFormatError, "limit is 65536"),
        (dds((0, 4), b""), FileFormatError, "no texels"),
        (dds((4, 4), b"", mips=1 << 31), FileFormatError, "mips"),
        (dds((4, 4), b"", dxgi=28, count=1 << 31), FileFormatError, "layers"),
        (dds((4, 2), noise(192), caps2=0xFE00), FileFormatError, "square"),
        (dds((1, 1), noise(4), masks=(0xF0F, 0, 0, 0)), FileFormatError, "masks"),
        (dds((2, 2), noise(64), fourcc=b"YUY2"), UnsupportedError, "YUY2"),
        (dds((2, 2), noise(64), dxgi=103), UnsupportedError, "video"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_path_and_the_cause(tmp_path, data, error, cause):
    (tmp_path / "bad.dds").write_bytes(data)
    with pytest.raises(error, match=rf"bad\.dds: .*{cause}"):
        files.read(tmp_path / "bad.dds")
