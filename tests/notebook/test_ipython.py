"""Results and live displays, in an IPython shell."""

import base64
import io
import sys
import types

import numpy as np
import PIL.Image
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import pumice
from pumice import UsageError

FIELD = np.linspace(200, 400, 128 * 128, dtype=np.float32).reshape(128, 128)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """`shell.outputs` has the latest bundle of each display."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path), config=Config(HistoryManager={"enabled": False}))
    shell.outputs = {}
    shell.display_pub.publish = lambda data, transient, **_: shell.outputs.update({transient["display_id"]: data})
    shell.cell = lambda code: shell.run_cell(code, store_history=True).raise_error()
    yield shell
    shell.reset()
    InteractiveShell.clear_instance()


def pixels(bundle, kind="png"):
    return np.asarray(PIL.Image.open(io.BytesIO(base64.b64decode(bundle[f"image/{kind}"])))).astype(int)


def result(shell, value):
    return shell.display_formatter.format(value)[0]


def test_one_channel_shows_its_own_range_with_the_numbers(gpu, shell):
    bundle = result(shell, gpu.image(FIELD, mips=True, name="<b>"))
    assert abs(pixels(bundle) - (FIELD - 200) * 255 / 200).max() <= 0.51
    assert bundle["text/plain"].endswith("\nfrom 200 to 400")
    assert ">200 <" in bundle["text/html"] and "> 400<" in bundle["text/html"] and "<b>" not in bundle["text/html"]
    assert "text/html" not in result(shell, gpu.image(np.zeros((4, 4, 4), np.uint8)))


@pytest.mark.parametrize(
    ("row", "words", "greys"),
    [
        (np.float32([-1, np.nan, np.inf, 3]), "from -1 to 3, 1 NaN, 1 infinite", [0, 0, 255, 255]),
        (np.float32([-3e38, 3e38]), "from -3e+38 to 3e+38", [0, 255]),
        (np.float32([1000, 1000.001]), "from 1000 to 1000.001", [0, 255]),
        (np.float16([-60000, 60000]), "from -60000 to 60000", [0, 255]),
        (np.uint32([4000000000, 4000000001]), "from 4000000000 to 4000000001", [0, 255]),
        (np.int8([-100, 100]), "from -100 to 100", [0, 255]),
        (np.uint8([0, 1]), "from 0 to 1", [0, 255]),
        (np.uint8([128, 128]), "from 128 to 128", [128, 128]),
    ],
)
def test_awkward_ranges(gpu, shell, row, words, greys):
    bundle = result(shell, gpu.image(row[None]))
    assert bundle["text/plain"].endswith(words)
    assert pixels(bundle)[0, :: 128 // len(row)].tolist() == greys


def test_a_buffer_shows_its_first_values(gpu, shell):
    def text(array):
        return result(shell, gpu.buffer(array))["text/plain"].splitlines()[1:]

    assert text(np.float32([1.5, 2])) == ["[1.5 2. ]"]
    rows = text(np.arange(3000, dtype=np.int32).reshape(-1, 3))
    assert (rows[0], rows[-2:]) == ("[[ 0  1  2]", [" [45 46 47]]", "... and 2,952 more"])
    assert text(np.ones((2, 1000), np.uint8))[-1] == "... and 1,952 more"
    assert text(np.array([(1, 2.5)], [("id", "u4"), ("mass", "f4")])) == ["[(1, 2.5)]"]
    with gpu.buffer(16, memory="upload") as buffer, buffer.map():
        assert result(shell, buffer) == {"text/plain": repr(buffer)}


def test_show_updates_in_place_and_ends_lossless(gpu, shell):
    shell.user_ns.update(image=gpu.image(FIELD), FIELD=FIELD, shell=shell)
    shell.cell("live = image.show(cmap=[(0, 0, 1), (1, 0, 0)])")
    picture, legend = shell.outputs
    assert pixels(shell.outputs[picture])[[0, -1], [0, -1], :3].tolist() == [[0, 0, 255], [255, 0, 0]]
    shell.cell("image.write(-FIELD); live.update(); during = dict(shell.outputs); image.close()")
    assert list(shell.outputs) == [picture, legend] and shell.outputs[legend]["text/plain"] == "from -400 to -200"
    final = pixels(shell.outputs[picture])[..., :3]
    assert final[0, 0].tolist() == [255, 0, 0]
    assert abs(pixels(shell.user_ns["during"][picture], "jpeg") - final).mean() < 2


def test_show_takes_a_range_and_matplotlibs_names(gpu, shell, monkeypatch):
    image = gpu.image(FIELD)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(pumice.UnsupportedError, match="pip install matplotlib"):
        image.show(cmap="greens")
    greens = {"greens": lambda steps: np.outer(steps, (0, 1, 0, 1))}
    monkeypatch.setitem(sys.modules, "matplotlib", types.SimpleNamespace(colormaps=greens))
    image.show(range=(300, 400), cmap="greens")
    picture, legend = shell.outputs.values()
    assert abs(pixels(picture)[..., 1] - ((FIELD - 300) * 2.55).clip(0)).max() <= 0.51
    assert legend["text/plain"] == "from 300 to 400 (its values are from 200 to 400)"
    for options, words in [
        ({"cmap": "green"}, "mean 'greens'"),
        ({"cmap": [(0, 0, 9)] * 2}, "0 to 1"),
        ({"range": (1, 1)}, "different"),
    ]:
        with pytest.raises(UsageError, match=words):
            image.show(**options)
    with pytest.raises(UsageError, match="colours one channel"):
        gpu.image((4, 4)).show(cmap="gray")


@pytest.mark.parametrize(
    "code",
    ["gpu", "gpu.image((4, 4)).view(mip=0)", "[(gpu.buffer(4), 7)]", "gpu.image((4, 4)).show()", "gpu.sampler()"],
)
def test_a_result_lasts_as_long_as_its_device_and_no_longer(adapter, shell, code):
    shell.cell("import pumice, weakref; gpu = pumice.Device(); held = weakref.ref(gpu._context)")
    shell.cell(code)
    shell.cell("7")
    shell.cell("assert Out[2] is _2 is __ and not isinstance(__, str)")
    shell.cell("del gpu")
    assert shell.user_ns["held"]() is None and shell.user_ns["Out"] == {3: 7}
