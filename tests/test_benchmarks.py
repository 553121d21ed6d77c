"""The benchmark keeps working, notices wrong results, and reports what it found. Nothing here asserts a speed."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks import calls, everyday, growth, rays, report, timing, work
from benchmarks.frame.on_pumice import Renderer
from benchmarks.frame.scene import Scene
from benchmarks.rows import CLAIMS, ROWS

ROOT = Path(__file__).parents[1]


def run(module, *arguments, status=0):
    done = subprocess.run([sys.executable, "-m", module, *arguments], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def tiny_run(folder, *arguments):
    run("benchmarks", "--tiny", "--json", folder / "run.json", *arguments)
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def assert_all_measured(rows):
    assert [(key, way) for key, ways in rows.items() for way in ways if "error" in way] == []


def test_the_c_baseline_gives_the_right_result_in_every_row(tmp_path):
    rows = tiny_run(tmp_path, "--libraries", "c")["libraries"]["c"]["rows"]
    assert_all_measured(rows)
    in_python = {"frame", "frame_python", "dict_draws", "dict_uniforms", "rgb_image", "import"}
    assert {key for key in ROWS if not rows[key]} == in_python | {
        "draw_each",
        "instances",
        "table_draws",
        "tlas",
        "traces",
    }


def test_a_round_trip_has_the_runs_of_several_processes(tmp_path):
    rows = tiny_run(tmp_path, "--libraries", "c", "--rows", "latency", "buffers")["libraries"]["c"]["rows"]
    assert [len(way["idle"]) for way in rows["latency"]] == [4, 4, 4]
    assert [len(way["host"]) for way in rows["buffers"]] == [1]


def test_the_frame_has_the_passes_and_draws_that_the_page_states():
    gpu = mock.MagicMock()
    Renderer(gpu, Scene()).draw()
    counts = Counter(name.rpartition(".")[2] for name, _, _ in gpu.mock_calls)
    assert (counts["render"] + counts["dispatch"], counts["draw"]) == (17, 520)


def test_every_case_of_the_calls_runs_and_the_slowest_is_first():
    printed = run("benchmarks.calls", "--seconds", "0", "--calls", "1").stdout
    assert [case for case in calls.CASES if f" {case} " not in printed] == []
    lines = printed.split("\n\n")[1].splitlines()[2:]
    times = [float(line.split("|")[1].replace(",", "")) for line in lines]
    assert times == sorted(times, reverse=True)


def test_every_case_of_growth_runs():
    printed = run("benchmarks.growth", "--seconds", "0", "--few", "2").stdout
    assert [case.__name__ for case in growth.CASES if case.__doc__ not in printed] == []


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("os._exit(7)", "status 7"), ("time.sleep(60)", "Timeout"), ("1 / 0", "ZeroDivisionError"), ("pass", "differ")],
)
def test_a_fault_of_a_peer_costs_one_row(tmp_path, monkeypatch, fault, reason):
    (tmp_path / "moderngl-0.dist-info").mkdir()
    (tmp_path / "moderngl-0.dist-info/METADATA").write_text("Name: moderngl\nVersion: 0\n")
    (tmp_path / "moderngl.py").write_text(f"""
import os, time
NOTHING = 0
class Buffer:
    def __init__(self, data=b"", reserve=0): self.write(data)
    def write(self, data): self.data = bytes(data)
    def read(self): return self.data
    def release(self): pass
class create_context:
    info, buffer = {{"GL_RENDERER": "mock"}}, Buffer
    def __init__(self, **options): pass
    def finish(self): pass
    def copy_buffer(self, *arguments): {fault}
""")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    timeout = "3" if reason == "Timeout" else "30"
    results = tiny_run(tmp_path, "--libraries", "moderngl", "--rows", "copies", "upload", "--timeout", timeout)
    rows = results["libraries"]["moderngl"]["rows"]
    assert reason in rows["copies"][0]["error"]
    assert "idle" in rows["upload"][0]
    assert "failed" in report.times(results)


@pytest.mark.parametrize(
    ("job", "result"),
    [
        (work.Draws(9), np.zeros((work.SIDE, work.SIDE), np.uint32)),
        (work.MeshDraws(8, 4), np.zeros((work.SIDE, work.SIDE), np.uint32)),
        (work.Chains(1, 4, "add.comp"), [np.arange(64, dtype=np.uint32) + 3]),
        (work.Chains(1, 2, "hash.comp"), [np.arange(64, dtype=np.uint32) + 2]),
        (work.Copies(16), work.Copies(16).data),
        (work.Textures(2, 4), lambda index, mip: bytes(4) if mip else work.Textures(2, 4).pictures[index]),
        (work.Transfer(64), np.arange(15, dtype=np.uint32)),
        (work.Trips(2), work.Trips(2).inputs),
        (everyday.Objects(9), np.zeros((work.SIDE, work.SIDE), np.uint32)),
        (rays.Instances(64), rays.depths_of(rays.Instances(64).first)),
        (rays.Traces(3), rays.depths_of(rays.Traces(3).first) * 3),
        (everyday.Steps(4), np.full((8, 8), 2, np.float32)),
        (everyday.Passes(3), everyday.Passes(3).picture + 2),
        (everyday.TileCopies(2), everyday.TileCopies(2).source),
        (everyday.Blits(2), everyday.Blits(2).blank),
        (everyday.SmallImages(2), everyday.SmallImages(2).tiles[0]),
        (everyday.Texels(2), [everyday.Texels(2).picture[0, 0]] * 2),
        (everyday.Photo((4, 2)), everyday.Photo((4, 2)).rgb[..., ::-1]),
    ],
)
def test_work_left_undone_gets_no_time(monkeypatch, job, result):
    monkeypatch.setattr(timing, "REPEATS", [(1, 60)])
    with pytest.raises(work.WrongResult):
        timing.measure(job, timing.Way("nothing", lambda: None, lambda _: result), lambda: None)


def test_the_picture_of_another_frame_is_wrong():
    scene = Scene()
    picture = np.pad(scene.picture().round().astype(np.uint8), ((0, 0), (0, 0), (0, 1)))
    scene.check(picture)
    scene.advance()
    with pytest.raises(work.WrongResult):
        scene.check(picture)


@pytest.fixture
def results():
    def library(**rows):
        ways = {key: [{"way": "w", "host": [2 * s, s], "idle": [2 * s, s]} for s in each] for key, each in rows.items()}
        return {"device": "A <GPU> | B", "version": "1", "rows": ways}

    return {
        "date": "2000-01-01",
        "command": r"bench \1",
        "tiny": False,
        "machine": {"processor": "CPU", "cores": 1, "system": "Linux", "python": "3", "numpy": "2"},
        "libraries": {
            "pumice": library(draw_each=[1e-7], copies=[2e-6], chains=[1e-6], upload=[1e-10]),
            "bazalt": library(draws=[3e-6, 1e-6], copies=[3e-6, 1e-6], upload=[1e-9]),
            "wgpu": {"unavailable": "not installed"},
            "c": library(draws=[5e-8], chains=[9e-6], levels=[8e-7]),
        },
        "claims": {"rows": {"torch": [{"unavailable": "torch has no CUDA"}]}},
    }


def cells(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def test_targets_are_judged_against_each_librarys_best_way(results):
    lines = cells(report.targets(results))
    assert ["draw_each", "C in draws", "2×", "≤ 1.5×: MISSED"] in lines
    assert ["copies", "bazalt", "2×", "≤ 1×: MISSED"] in lines
    assert ["chains", "–", "–", "≤ 0.125×: not measured"] in lines
    assert ["upload", "bazalt", "0.1×", "≤ 0.4×: met"] in lines


def test_the_headline_sets_like_beside_like_and_has_only_what_was_measured(results):
    assert cells(report.headline(results))[2:-2] == [
        [f"{ROWS['chains'].title} †", "1 µs", "–", "9 µs"],
        [f"{ROWS['upload'].title} †", "10 GB/s", "1 GB/s (bazalt)", "–"],
    ]


def test_the_page_and_its_chart_are_made_from_a_full_run_only(results, tmp_path):
    page, saved = tmp_path / "page.md", tmp_path / "run.json"
    page.write_text("before\n<!-- figures -->\nstale\n<!-- end of figures -->\nafter\n")
    saved.write_text(json.dumps(results | {"tiny": True}))
    assert "tiny run" in run("benchmarks.report", saved, "--page", page, status=2).stderr

    saved.write_text(json.dumps(results))
    (readme := tmp_path / "README.md").write_text("<!-- headline -->\nstale\n<!-- end of headline -->\n")
    run("benchmarks.report", saved, "--page", page, "--readme", readme)
    assert ROWS["upload"].title in readme.read_text(encoding="utf-8")
    text = page.read_text(encoding="utf-8")
    assert text.startswith("before\n") and text.endswith("\nafter\n") and "stale" not in text
    assert all(part in text for part in (r"bench \1", r"A <GPU> \| B", "not installed", "torch has no CUDA"))
    assert "Target" not in text
    assert "A <GPU> | B, CPU" in list(ElementTree.parse(tmp_path / "page.svg").getroot().itertext())


def test_the_page_describes_every_row():
    page = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    assert [key for key in [*ROWS, *CLAIMS] if f"`{key}`" not in page] == []
