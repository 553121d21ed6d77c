import errno
import os
import random

import numpy as np
import pytest

from files.builders import dds, dds_samples, exercise, ktx2_samples, noise, picture_samples, random_texture
from pumice import files
from pumice.errors import Error, FileFormatError, UsageError
from support.lacking import symlink

TEXTURE = random_texture("r8g8b8a8_srgb")


@pytest.mark.parametrize(
    "name", ["纹理 一.png", "纹理 一.ktx2", "x=1 #%d.png" if os.name == "nt" else "what?x=1 #%d.png"]
)
def test_unusual_paths(tmp_path, name):
    path = tmp_path / "我的 文件" / name
    path.parent.mkdir()
    files.write(str(path), TEXTURE)
    assert np.array_equal(files.read(str(path)).levels[0], TEXTURE.levels[0])
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".png", ".ktx2"])
@pytest.mark.parametrize("name", ["none", "wrong.jpg", "wrong.null"])
def test_content_decides_the_container(tmp_path, suffix, name):
    files.write(tmp_path / f"a{suffix}", TEXTURE)
    assert np.array_equal(files.read((tmp_path / f"a{suffix}").rename(tmp_path / name)).levels[0], TEXTURE.levels[0])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<html>", "none of DDS, KTX2, PNG"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, data, cause):
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(FileFormatError, match=rf"a\.png: .*{cause}"):
        files.read(tmp_path / "a.png")


def test_missing_files_and_folders(tmp_path):
    for attempt in (files.read, files.describe, lambda path: files.write(path, TEXTURE)):
        with pytest.raises(FileNotFoundError, match=r"a\.png: No such file") as caught:
            attempt(tmp_path / "nowhere" / "a.png")
        assert isinstance(caught.value, Error)
    with pytest.raises(FileFormatError, match="folder"):
        files.read(tmp_path)


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(UsageError, match=r"\.png, .*\.ktx2, \.dds"):
        files.write(tmp_path / "a.gif", TEXTURE)


@pytest.mark.parametrize("name", ["a.png", "a.ktx2"])
def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / name).write_bytes(b"precious")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Error, match="No space left"):
        files.write(tmp_path / name, TEXTURE)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"precious"]


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(b"precious")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # permissions don't bind root
    with pytest.raises(Error, match="read-only"):
        files.write(tmp_path / "a.png", TEXTURE)
    assert (tmp_path / "a.png").read_bytes() == b"precious"


def test_saving_keeps_a_link_and_permissions(tmp_path):
    real, link = tmp_path / "real.png", tmp_path / "link.png"
    real.touch(0o600)
    symlink(link, real)
    files.write(link, TEXTURE)
    assert (link.is_symlink(), real.stat().st_mode & 0o777, files.read(real).size) == (True, 0o600, TEXTURE.size)


def test_levels_that_contradict_the_shape_are_not_written(tmp_path):
    with pytest.raises(UsageError, match="Mip 0"):
        files.write(tmp_path / "a.ktx2", TEXTURE.with_planes(lambda level: level[:, 1:]))


def test_describe(tmp_path):
    (tmp_path / "sky.dds").write_bytes(dds((8, 8), noise(6 * 40), fourcc=b"DXT1", mips=2, caps2=0xFE00))
    assert files.describe(tmp_path / "sky.dds").splitlines()[1:] == [
        "  file     DDS, FourCC DXT1; 368 bytes",
        "  size     8 × 8",
        "  kind     cube, 6 faces",
        "  format   bc1_rgba_unorm_block",
        "  mips     2",
        "  texels   240 bytes",
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [dds_samples, ktx2_samples, picture_samples])
def test_a_mutated_file_loads_or_raises_the_readers_own_error(samples):
    chance = random.Random(1)
    outcomes = set()
    for sample in samples():
        assert exercise(sample)
        for _ in range(60):
            data = bytearray(sample)
            for _ in range(chance.randint(1, 3)):
                word = chance.choice([0, 1, 2, 6, 0xFFFFFFFF, 1 << chance.randrange(32), chance.randrange(200)])
                start = chance.randrange(4, min(len(data), 200), 4)
                data[start : start + 4] = word.to_bytes(4, "little")
            outcomes.add(exercise(bytes(data[: chance.randrange(len(data) * 8)])))
    assert outcomes == {True, False}


def test_importing_loads_no_decoder(run_script):
    libraries = {"imagecodecs", "tifffile", "OpenEXR", "PIL", "zstandard", "astc_encoder", "ispc_texcomp"}
    script = f"import sys, pumice.files; print({libraries} & set(sys.modules))"
    assert run_script(script).stdout.strip() == "set()"
