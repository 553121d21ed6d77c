"""Runs each example on a validating device, and checks what it made."""

import functools
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import PIL.Image
import pytest

import pumice
from pumice import files
from pumice.files.texels import linear_to_srgb
from support.rays import require

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(adapter, monkeypatch, tmp_path):
    """`run(name)` gives the example's variables, and its picture."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return SimpleNamespace(**variables), picture_of(tmp_path / f"{name}.png")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pumice, "Device", functools.partial(pumice.Device, validate=True))
    return run


def picture_of(path):
    return np.asarray(PIL.Image.open(path).convert("RGB")).astype(float)


def encoded(light):
    return 255 * linear_to_srgb(np.asarray(light, float))


def centres(picture):
    """The clip-space x and y of each pixel."""
    y, x = (np.indices(picture.shape[:2]) + 0.5) * 2
    return x / picture.shape[1] - 1, y / picture.shape[0] - 1


def test_every_example_has_a_test():
    tests = "".join(path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    assert [path.name for path in EXAMPLES.glob("*.py") if path.stem not in tests] == []


def test_triangle(run):
    example, picture = run("triangle")
    corners = np.c_[example.corners["position"], np.ones(3)]
    weights = np.dstack([*centres(picture), np.ones(picture.shape[:2])]) @ np.linalg.inv(corners)
    inside, outside = weights.min(axis=2) > 0.005, weights.min(axis=2) < -0.005
    assert abs(picture - encoded(weights))[inside].max() < 2
    assert not picture[outside].any()


def test_textured_quad(run):
    example, picture = run("textured_quad")
    x, y = centres(picture)
    z = 1.5 / (y + 0.5)
    uv, near = np.dstack([x * z, z]) / 2 % 1, y > 0.2
    clear_of_edges = near & (abs(uv % 0.5 - 0.25) < 0.22).all(axis=2)
    expected = example.checks[tuple((uv[clear_of_edges] * 256).astype(int).T)]
    assert abs(picture[clear_of_edges] - expected).max() < 3
    assert abs(picture[y < -0.5] - encoded((0.3, 0.5, 0.8))).max() < 1.5
    far = picture[103, :, 1]  # how anisotropy filters is up to the driver, but no far pixel is one check's colour
    assert 80 < far.min() <= far.max() < 220


def test_particles(run):
    example, picture = run("particles")
    position, velocity = (example.start[field][::50].astype(float) for field in ("position", "velocity"))
    for _ in range(100):
        velocity -= 0.025 * position / ((position**2).sum(axis=1, keepdims=True) + 0.04)
        position += 0.025 * velocity
    assert abs(example.end["position"][::50] - position).max() < 1e-3
    counts = np.histogram2d(*example.end["position"].T[::-1], bins=512, range=[(-1, 1)] * 2)[0]
    assert ((counts > 0) == (picture[..., 0] > 0)).mean() > 0.995


def test_vertex_pulling(run):
    example, picture = run("vertex_pulling")
    row, column = np.indices(example.heights.shape) * 2 / (example.SIDE - 1) - 1
    x, y = (column - row) / 2, 0.1 + 0.4 * (column + row) - 0.7 * example.heights / 65535
    skyline = (abs(picture - picture[0, 0]).max(axis=2) > 0).argmax(axis=0)
    for offset in range(-100, 101, 10):  # each diagonal of the grid is one column of the picture
        assert abs(skyline[int((x.diagonal(offset)[0] + 1) * 300)] - (y.diagonal(offset).min() + 1) * 200) < 4
    assert abs(picture[365, 300] - encoded(np.multiply((0.02, 0.15, 0.35), 0.8))).max() < 2  # the sea, in front


def test_cube_sky(run):
    example, picture = run("cube_sky")
    x, y = centres(picture)
    ray = np.dstack([1.2 * x, -0.8 * y, np.ones_like(x)])
    ray /= np.linalg.norm(ray, axis=2, keepdims=True)
    along = 2.2 * ray[..., 2:]
    inside = 1 - 2.2**2 + along**2
    normal = ray * (along - np.sqrt(inside.clip(0))) - (0, 0, 2.2)
    mirrored = ray - 2 * (ray * normal).sum(axis=2, keepdims=True) * normal
    error = abs(picture - encoded(np.where(inside > 0, 0.8 * example.sunset(mirrored), example.sunset(ray))))
    for part in (inside[..., 0] > 0, inside[..., 0] < 0):
        assert error[part & (y < 0)].mean() < 1
        assert error[part & (y > 0)].mean() < 5  # filtering softens the ground's checks


def test_path_tracer(run, gpu):
    require(gpu, "rayTracingPipeline")
    example, picture = run("path_tracer", "160", "3")

    def around(point, reach):
        x, y, z, _ = np.linalg.inv(example.camera) @ (*point, 1)
        row, column = int(45 + 200 * y / z), int(80 - 200 * x / z)
        return picture[row - reach : row + reach + 1, column - reach : column + reach + 1].reshape(-1, 3) + 1

    for index in (1, 2, 4, 5):  # the painted balls in front, each with its own member of the table
        pixels, color = around(example.transforms[2 + index][:, 3], 7), np.array(example.COLORS[index])
        likeness = pixels @ color / np.linalg.norm(pixels, axis=1) / np.linalg.norm(color)
        assert (likeness > 0.985).sum() > 5, index
    red, _, blue = around((0, 1.4, 0), 12).mean(axis=0)
    assert red > 1.3 * blue  # gold


def test_bc1_encoder(run):
    example, picture = run("bc1_encoder")
    texture = files.read("bc1_encoder.ktx2")
    assert (texture.format.format, texture.levels[0].nbytes) == ("bc1_rgb_srgb_block", 512 * 384 // 2)
    assert 20 * np.log10(255 / np.sqrt(((picture - example.picture) ** 2).mean())) > 38


def test_bc1_encoder_takes_a_picture_of_any_size(run):
    PIL.Image.fromarray(stripes := np.resize(np.uint8([(255, 0, 0), (0, 0, 255)]), (7, 9, 3))).save("odd.png")
    assert np.array_equal(run("bc1_encoder", "odd.png")[1], stripes)


def test_feedback(run):
    _, picture = run("feedback")
    turn = np.linalg.inv([[0.945, -0.11], [0.11, 0.945]])
    for age in (0, 10, 20, 30):  # the first light, where it was that many frames ago
        time = (39 - age) / 10
        x, y = ((np.linalg.matrix_power(turn, age) @ [np.cos(time), np.sin(time)] * 0.16 + 1) * 192).astype(int)
        assert abs(picture[y, x] - encoded(0.94**age * (0.55 + 0.45 * np.cos([0, 2, 4])))).max() < 12, age


def test_matmul(run):
    with pumice.Device() as gpu:
        if not gpu.adapter.limits["cooperativeMatrixProperties"]:
            with pytest.raises(SystemExit, match="no cooperative matrices"):
                run("matmul")
            return
    example = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "matmul.py")))
    assert abs(example.product - example.a.astype(float) @ example.b).max() < 1e-3


def test_playground(run, monkeypatch, caplog):
    _, picture = run("playground")
    x, y = centres(picture)
    x *= 640 / 360
    rings = 0.5 + 0.5 * np.cos(24 * np.hypot(x, y))
    expected = rings[..., None] * (0.5 + 0.5 * np.cos(np.arctan2(y, x)[..., None] + (0, 2, 4)))
    assert abs(picture - encoded(expected)).mean() < 1

    path, frames = Path("playground.frag"), pumice.Device.func.frames
    white = path.read_text().replace("color = vec4(rings", "color = vec4(1); vec4(rings")

    def typing(gpu, window, count):
        for frame, text in zip(frames(gpu, count=3), [white, white + "oops", ""], strict=True):
            yield frame
            path.write_text(text)

    monkeypatch.setattr(pumice.Device.func, "frames", typing)
    assert run("playground")[1].min() == 255 and "playground.frag:" in caplog.text
    caplog.clear()


def test_async_compute(run):
    example, picture = run("async_compute")
    x, y = (axis[::4, ::4] for axis in centres(picture))

    def error(frame):
        z, count = 1.1 * (1.5 * x + 1j * y), np.zeros(x.shape)
        for _ in range(64):
            count += (going := abs(z) < 16)
            z = np.where(going, z * z + example.constant(frame), z)
        field = np.where(count < 64, count + 3 - np.log2(np.log2(abs(z).clip(2) ** 2)), 64)
        return abs(picture[::4, ::4] - encoded((field[..., None] / 64) ** (2, 1.5, 1))).mean()

    last = example.FRAMES - 1
    assert error(last) < 0.6 and min(error(last - 1), error(last - 2), error(last + 1)) > 1.2


def test_dataset(run_script, tmp_path):
    """It draws the scene in shapes.py."""
    validating = "functools.partialmethod(pumice.Device.__init__, validate=True)"
    script = (
        f"import functools, runpy, sys, pumice; pumice.Device.__init__ = {validating}; sys.path[0] = sys.argv.pop(1)"
    )
    script += "; runpy.run_module('dataset')"
    run_script(script, EXAMPLES, "out", "--frames", 20, "--size", 160, 120)
    with av.open(tmp_path / "out/video.mp4") as video:
        movie = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert len(movie) == 20
    for index in 0, 9, 19:
        stem = tmp_path / f"out/{index:05}"
        color, ids = picture_of(f"{stem}_color.png"), np.asarray(PIL.Image.open(f"{stem}_ids.png"))
        depth, (x, y) = np.load(f"{stem}_depth.npy"), centres(color)
        assert np.argmin([abs(frame - color).mean() for frame in movie]) == index
        assert [color[ids == number].mean(axis=0).argmax() for number in (2, 3, 4)] == [0, 1, 2]
        camera, ball = np.loadtxt(f"{stem}_camera.txt")[[0, 1, 3]], ids == 3
        points = np.linalg.solve(camera[:, :3], np.stack([x * depth, y * depth, depth])[:, ball] - camera[:, 3:])
        assert abs(np.linalg.norm(points, axis=0) - 0.98).max() < 0.04


WATCH = """
import os, pumice
from pathlib import Path
plain = pumice.Device.__init__
def validating(*arguments):
    with Path("devices.txt").open("a") as log:
        print(os.getpid(), file=log)
    plain(*arguments, validate=True)
def dask_setup(worker):
    pumice.Device.__init__ = validating
"""


def test_dask_frames(run_script, tmp_path):
    (tmp_path / "watch.py").write_text(WATCH)
    settings = {"DASK_DISTRIBUTED__WORKER__PRELOAD": "['watch.py']", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    run_script(EXAMPLES / "dask_frames.py", env=settings)
    processes = (tmp_path / "devices.txt").read_text().split()
    assert len(processes) == len(set(processes)) == 2
    frames = np.hsplit(picture_of(tmp_path / "dask_frames.png"), 8)
    x, y = centres(frames[0])
    for index, frame in enumerate(frames):
        behind = (index / 8 - np.arctan2(x, -y) / (2 * np.pi)) % 1
        ring = (abs(np.hypot(x, y) - 0.7) < 0.17) & (abs(behind - 0.5) < 0.49)
        assert abs(frame[..., 2] - 255 * (1 - behind))[ring].max() < 2


def test_culling(run):
    example, picture = run("culling")
    signs = np.indices((2, 2, 2)).reshape(3, -1).T * 2 - 1
    halves = np.where([False, True, False], example.blocks[:, 3:], 0.5)
    corners = example.blocks[:, None, :3] + halves[:, None] * signs
    x, y, _, w = np.moveaxis(corners @ example.camera[:, :3].T + example.camera[:, 3], -1, 0)
    margins = np.stack([w + x, w + y, w - x, w - y]).max(axis=2).min(axis=0)
    assert set(np.flatnonzero(margins > 1e-3)) <= set(example.drawn) <= set(np.flatnonzero(margins > -1e-3))
    assert 1000 < len(example.drawn) == len(set(example.drawn)) < 6000
    near = picture[-100:].reshape(-1, 3)
    assert (np.bincount(near.argmax(axis=1)) > 2000).all(), "red, green and blue textures are all in the foreground"


def test_fluid(run):
    def divergence(flow):
        x, y = flow[..., 0].astype(float), flow[..., 1].astype(float)
        return abs(np.gradient(x, axis=1) + np.gradient(y, axis=0))[2:-2, 2:-2].mean()

    example, picture = run("fluid", "12")
    assert divergence(example.velocity) < 0.7 * divergence(example.before_solver)
    assert example.mean_speed == pytest.approx(example.velocity[..., 2].astype(float).mean(), rel=0.02)
    for (x, y), ink in zip((4 * example.places).astype(int), example.INKS, strict=True):
        assert abs(picture[y, x] - encoded(ink[:3])).max() < 3
