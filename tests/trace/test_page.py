"""The saved page, in headless Chromium."""

import io
import json

import numpy as np
import pytest
from PIL import Image

import pumice
from pumice import State
from support.browser import PROGRAM, Browser

pytestmark = pytest.mark.skipif(PROGRAM is None, reason="needs Chromium on the PATH")
NASTY = '</script><!--<img src=x onerror="window.owned=1">{data}&amp;`\u2028'


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def device():
    with pumice.Device() as gpu:
        yield gpu


@pytest.fixture
def show(browser, tmp_path):
    def show(trace):
        trace.save(tmp_path / "trace.html")
        browser.open(tmp_path / "trace.html")
        return browser

    return show


def mark(test):
    """Where the canvas shows the last item that passes the test."""
    hit = f"hits.findLast(({{ item }}) => item && ({test}))"
    return f"[{hit}].map((hit) => ({{ ...hit, y: hit.y + canvas.getBoundingClientRect().y }}))[0]"


def lane(name):
    element = f"[...document.querySelectorAll('.lane span')].find((e) => e.textContent === {json.dumps(name)})"
    return f"{element}.getBoundingClientRect()"


def names(page):
    return page.ask("[...document.querySelectorAll('.lane span')].map((e) => e.textContent)")


def panel(page):
    return page.ask("document.querySelector('#panel').innerText")


def chain(gpu, name="sky"):
    image = gpu.image((8, 8), "r8g8b8a8_unorm", mips=3, layers=2, name=name)
    with gpu.trace(name=name) as trace, gpu.commands(name=name) as cmd:
        with cmd.render(image.view(mip=0, layer=1), clear=1, name=name):
            pass
        cmd.blit(image.view(mip=0, layer=1), image.view(mip=1, layer=1))  # <b>source</b>
        cmd.barrier(("BLIT", None), ("COPY", None))
    return trace


def test_a_barrier_explains_itself_on_a_click(device, show):
    trace = chain(device)
    page = show(trace)
    [index] = [index for index, barrier in enumerate(trace.barriers) if barrier.before]
    page.click(lane("sky"))
    page.click(mark(f"item === barriers[{index}]"))
    barrier, text = trace.barriers[index], panel(page)
    assert barrier.why.replace("`", "") in text
    for fact in barrier.before.place, barrier.after.place, "# <b>source</b>", "COLOR_ATTACHMENT_WRITE", "TRANSFER_SRC":
        assert fact in text
    page.click("document.querySelector('.card').getBoundingClientRect()")
    assert "render target" in panel(page)
    page.click(mark("item.kind === 'level' && item.index === 1"))
    assert "then 1 command, in" in panel(page)
    page.press("Escape")
    page.press("ArrowLeft")
    assert "all memory: explicit" in panel(page)
    assert [request["request"]["url"][:5] for request in page.heard("Network.requestWillBeSent")] == ["file:"]


def test_a_lane_opens_into_mips_and_layers_coloured_by_state(device, show):
    page = show(chain(device))
    page.click(lane("sky"))
    page.click(lane("mip 0"))
    assert names(page) == ["sky", "mip 0", "layer 0", "layer 1", "mip 1", "mip 2", "all memory"]
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")

    def color(row, level):
        at = page.ask(f"[xOf({level}) + column - 20, yOf({row}) + ROW / 2 + canvas.getBoundingClientRect().y]")
        return "#{:02x}{:02x}{:02x}".format(*picture.getpixel(at))

    colors = page.ask("COLORS")
    assert [color(3, 0), color(3, 1)] == [colors["render target"], colors["copy source"]]
    assert color(2, 0) not in colors.values()


def test_names_stay_text(device, show):
    page = show(chain(device, NASTY))
    assert names(page)[0] == page.ask("document.querySelector('h1').textContent") == NASTY
    for kind in "barrier", "command", "level":
        page.ask(f"ALL.{kind}.forEach((item) => select(item))")
        page.ask(f"select(ALL.{kind}[0])")
        assert NASTY in page.ask("document.querySelector('#panel').textContent")
    assert page.ask("[document.images.length, document.scripts.length, 'owned' in window]") == [0, 2, False]


@pytest.mark.parametrize("chains", [1, 2500])
def test_five_thousand_commands_stay_usable(device, show, chains):
    buffers = [device.buffer(4, name=f"<{number}>") for number in range(chains)]
    with device.trace() as trace, device.commands() as cmd:
        for buffer in buffers * (5000 // chains):
            cmd.fill(buffer, 1)
    page = show(trace)
    assert page.ask("commands.length") == 5000
    if chains > 1:
        assert names(page) == ["<0> and 2499 more"]
        page.click(lane("<0> and 2499 more"))
    page.press("ArrowLeft")  # to the last barrier, far out of view
    page.press("Escape")
    page.click(mark("item === barriers.at(-1)"))
    assert f"barrier {len(trace.barriers) - 1}" in panel(page).lower()
    assert page.ask("document.querySelectorAll('*').length") < 500 and page.ask("hits.length") < 500
    page.press("0")
    assert page.ask("scroller.scrollWidth <= scroller.clientWidth")
    page.click("document.querySelector('#search').getBoundingClientRect()")
    page.call("Input.insertText", text=trace.barriers[-1].resource)
    assert names(page) == [trace.barriers[-1].resource]


def test_queues_and_their_semaphores_show(simulated, show):
    gpu = simulated.device()
    image = gpu.image((4, 4), "r32_uint", name="it")
    with gpu.trace() as trace, simulated.paused("transfer"):
        with gpu.commands("transfer") as cmd:
            cmd.write(image, np.ones((4, 4), np.uint32))
        with gpu.commands() as cmd:
            cmd.transition(image, State.SHADER_RESOURCE)
    page = show(trace)
    assert "transfer queue\ngraphics queue" in page.ask("document.querySelector('#heads').innerText")
    page.click(mark("item.kind === 'wait'"))
    assert "waits for transfer submit 2, because of it" in panel(page)


def test_an_empty_trace_says_so(device, show):
    with device.trace() as trace:
        pass
    assert panel(show(trace)) == "Nothing was submitted"


def test_a_notebook_gets_the_page_in_a_sandbox(device, browser, tmp_path):
    trace, notebook = chain(device, NASTY), tmp_path / "notebook.html"
    notebook.write_text(f"<!doctype html><meta charset=utf-8>{trace._repr_html_()}", encoding="utf-8")
    trace.save(tmp_path / "trace.html")
    browser.open(notebook)
    frame = browser.ask("[...document.body.children].map((e) => [e.tagName, e.sandbox.value, e.srcdoc])")
    assert frame == [["IFRAME", "allow-scripts", (tmp_path / "trace.html").read_text(encoding="utf-8")]]
