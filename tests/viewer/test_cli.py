"""`pumice view` and `pumice info` as commands, and what every command says of a mistake."""

import io
import itertools
import os
import shlex
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import pumice
from pumice.cli import main
from pumice.viewer import loading
from pumice.viewer.scene import Picture
from support.models import SQUARE_UV, Model, png

COMMAND = "import runpy; runpy.run_module('pumice', run_name='__main__')"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    (tmp_path / "a.png").write_bytes(png([[(255, 0, 0)]]))
    (tmp_path / "notes.txt").write_text("Hello")
    (tmp_path / "notes.gltf").write_text("Hello")
    (tmp_path / "folder.png").mkdir()
    model = Model()
    model.mesh({"emissiveTexture": model.texture([[(0, 255, 0)]]), "emissiveFactor": [1, 1, 1]}, TEXCOORD_0=SQUARE_UV)
    model.save(tmp_path / "模 型.glb")
    model.json["images"][0]["bufferView"] = 1
    model.save(tmp_path / "broken.glb")
    return tmp_path


def test_a_new_process_needs_no_compiler_and_takes_any_name(adapter, folder, run_script):
    bare = {"PATH": "", "PUMICE_CACHE": str(folder / "cache"), "PYTHONIOENCODING": "ascii"}
    done = run_script(COMMAND, "view", "模 型.glb", "-o", "图 片.png", "--size", "64x36", "--validate", env=bare)
    assert done.stdout.startswith(f"Wrote {folder}")
    red, green, *_ = np.asarray(Image.open(folder / "图 片.png"), int)[18, 32]
    assert green > red + 60


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_writes_a_new_file(folder, capsys):
    (folder / "view.png").write_text("mine")
    assert main(["view", "模 型.glb", "--size", "1x1"]) == 0
    assert "no display" in capsys.readouterr().out
    assert (folder / "view.png").read_text() == "mine" and Image.open(folder / "view-2.png").size == (1, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_a_display_that_does_not_answer(folder, run_script):
    dead = {"DISPLAY": "no display", "XDG_SESSION_TYPE": "x11"}
    (line,) = run_script(COMMAND, "view", "模 型.glb", env=dead, status=1).stderr.splitlines()
    assert line.startswith("pumice: No window can open, so give -o")


def test_a_root_and_the_line_of_what_was_ignored(folder, capsys):
    model = Model()
    model.mesh({"emissiveTexture": model.texture([[0]]), "emissiveFactor": [1, 1, 1]}, TEXCOORD_0=SQUARE_UV)
    model.json |= {"images": [{"uri": "../a.png"}], "extensionsRequired": ["KHR_lights_punctual"]}
    (folder / "models").mkdir()
    model.save(folder / "models/m.glb")
    view = ["view", "models/m.glb", "-o", "b.png", "--size", "32x32"]
    assert main(view) == 1 and "--root" in capsys.readouterr().err
    assert main([*view, "--root", "."]) == 0
    assert capsys.readouterr().err == f"pumice: models{os.sep}m.glb: ignored KHR_lights_punctual.\n"
    red, green, *_ = np.asarray(Image.open(folder / "b.png"), int)[16, 16]
    assert red > green + 60

    (folder / "a.png").unlink()
    assert main(["info", "models/m.glb", "--root", "."]) == 0
    assert capsys.readouterr().out.endswith("  missing   a.png\n  ignored   KHR_lights_punctual\n")
    assert main([*view, "--root", "."]) == 1 and "a.png" in capsys.readouterr().err


def test_info_lists_the_adapters(capsys):
    assert main(["info"]) == 0
    said = capsys.readouterr().out
    assert all(f"{adapter.index}: {adapter.name}\n  kind     {adapter.kind}" in said for adapter in pumice.adapters())
    assert "uses adapter" in said


def test_a_terminal_gets_a_progress_bar_that_is_wiped(gpu, folder, monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(loading, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    bar_shown = threading.Event()
    terminal.flush = bar_shown.set
    pictures = [Picture("slow", lambda: bar_shown.wait(20) and folder / "a.png")]
    loading.Loading(gpu, SimpleNamespace(scene=SimpleNamespace(pictures=pictures), add_image=lambda *_: None)).finish()
    first, *_, last = terminal.getvalue().split("\r")[:-1]
    assert (first, last) == (f"Loading [{'.' * 30}] 0/1", " " * len(first))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("veiw", "invalid choice: 'veiw'"),
        ("view --size big", "'big' is not a size such as"),
        ("view --size 0x5", "'0x5' is not a size such as"),
        ("view --size 9000x5 -o b.png", "up to 8192"),
        ("view --adapter nothing -o b.png", "No adapter matches 'nothing'"),
        ("view gone.png -o b.png", "gone.png does not exist"),
        ("view folder.png -o b.png", "folder.png is not a file"),
        ("view a.png notes.txt -o b.png", "notes.txt: it is none of"),
        ("view a.png broken.glb -o b.png", "shown alone"),
        ("view notes.gltf -o b.png", "notes.gltf: the file is not valid glTF: its JSON breaks at line 1"),
        ("view broken.glb -o b.png", "broken.glb images[0]: "),
        ("view broken.glb --root gone -o b.png", "root gone is not a folder"),
        ("view a.png -o a.png", "would be lost"),
        ("view -o b.gif", "End its name with .png"),
        ("view -o gone/b.png", "folder gone does not exist"),
        ("view -o folder.png", "folder.png: it is a folder"),
        ("info gone.glb", "gone.glb does not exist"),
        ("info gone.dds", "gone.dds: No such file"),
        ("convert a.png", "required: OUT"),
        ("convert a.png b.png --mips", "End its name with .ktx2"),
        ("convert a.png b.ktx2 --format rgba8", "rgba8"),
        ("convert a.png b.ktx2 --format etc2_r8g8b8_srgb_block", "no encoder"),
        ("convert a.png b.png --size 99999x1", "out of range"),
        ("convert broken.glb b.png", "broken.glb: it is none of"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(folder, capsys, line, message):
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    with pytest.raises(SystemExit) as ended:
        sys.exit(main(shlex.split(line)))
    said = capsys.readouterr()
    assert ended.value.code in (1, 2) and not said.out
    assert said.err.startswith("pumice") and said.err.count("\n") == 1 and message in said.err
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before
