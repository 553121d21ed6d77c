"""examples/simulation.ipynb, in a real Jupyter server and headless Chromium."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from support.browser import PROGRAM, Browser
from support.waiting import until

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="needs Chromium on the PATH")
NOTEBOOK = Path(__file__).parents[2] / "examples/simulation.ipynb"
PATIENCE = 120
OPTIONS = """--ip=127.0.0.1 --port=0 --no-browser --allow-root --expose-app-in-browser --LabApp.news_url=None
--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate --LabApp.extension_manager=readonly
--ServerApp.jpserver_extensions=jupyterlab=True --LanguageServerManager.autodetect=False"""
PANEL = "window.jupyterapp?.shell.currentWidget"
VIEW = "document.querySelector('.renderview-view')"


@pytest.fixture
def page(tmp_path):
    shutil.copy(NOTEBOOK, tmp_path)
    startup = tmp_path / "home/.ipython/profile_default/startup"
    startup.mkdir(parents=True)
    validating = "pumice.Device.__init__ = functools.partialmethod(pumice.Device.__init__, validate=True)"
    (startup / "validate.py").write_text(f"import functools, pumice\n{validating}")
    settings = tmp_path / "home/.jupyter/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')  # or it asks, over the canvas
    env = os.environ | {"HOME": str(tmp_path / "home"), "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime")}
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS.split()]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as server, contextlib.ExitStack() as cleanup:
        cleanup.callback(server.terminate)
        browser = cleanup.enter_context(contextlib.closing(Browser(640, 560)))
        until(lambda: any(tmp_path.glob("runtime/jpserver-*-open.html")), patience=PATIENCE)
        found = json.loads(next(tmp_path.glob("runtime/jpserver-*.json")).read_text())
        browser.open(f"http://127.0.0.1:{found['port']}/doc/tree/{NOTEBOOK.name}?token={found['token']}")
        yield browser


def test_the_simulation_runs_and_its_canvas_takes_input(page):
    def outputs():
        return page.evaluate(f"{PANEL}.model.toJSON().cells.map((cell) => cell.outputs ?? [])")

    def box():
        return page.evaluate(f"({VIEW}?.scrollIntoView(), {VIEW}?.getBoundingClientRect().toJSON())")

    def red():
        """That channel of the canvas, as it is on the screen."""
        at, screen = box(), PIL.Image.open(io.BytesIO(page.screenshot()))
        return np.asarray(screen)[round(at["y"]) :, round(at["x"]) :, 0][4:380, 4:380] if at else np.uint8([[255]])

    def mouse(kind, x, y):
        at = box()
        page.call("Input.dispatchMouseEvent", type=kind, x=at["x"] + x, y=at["y"] + y, button="left", clickCount=1)

    until(lambda: page.evaluate(f"{PANEL}?.sessionContext?.session?.kernel?.status"), "idle", PATIENCE)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    assert [output for cell in outputs() for output in cell if output["output_type"] in ("error", "stream")] == []
    first, (live, legend) = outputs()[1][0]["data"], (output["data"] for output in outputs()[3])
    assert "from 0 to 0.5" in first["text/plain"] and legend["text/plain"].startswith("from 0 to 0.4 (its values")
    picture = page.evaluate(f"fetch('data:;base64,{live['image/png']}').then((file) => file.bytes()).then(Array.from)")
    colors = np.asarray(PIL.Image.open(io.BytesIO(bytes(picture))))
    assert colors[150, 150, :3].tolist() == [0, 0, 51] and (colors[..., 1] > 128).sum() > 300

    until(lambda: 0.01 < (red() > 100).mean() < 0.8, patience=PATIENCE)
    mouse("mousePressed", 330, 330)
    until(lambda: red()[320:332, 320:332].min() > 220, patience=PATIENCE)
    mouse("mouseReleased", 330, 330)
    for kind in "keyDown", "keyUp":
        page.call("Input.dispatchKeyEvent", type=kind, key="c")
    until(lambda: red().max() < 30, patience=PATIENCE)
