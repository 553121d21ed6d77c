"""Presenting, to a headless surface of the simulated GPU."""

import gc
import math
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pumice
from proof.capture import Capture
from proof.checker import Checker
from pumice.frames.presenter import Presenter
from support import glsl
from support.discrete import PRESENT_FENCES

RED, GREEN = (255, 0, 0, 255), (0, 255, 0, 255)


@pytest.fixture(params=["present fences", "no present fences"])
def driver(request, simulated):
    simulated.fences = request.param == "present fences"
    if not simulated.fences:
        simulated.hide(*PRESENT_FENCES)
    return simulated


def opened(simulated, size=(16, 12), **options):
    gpu = simulated.device()
    return gpu, pumice.Window.headless(gpu, size, **options)


def seen(frame):
    pixels = frame.image.read()
    return pixels[..., [2, 1, 0, 3]] if frame.image.format.startswith("b") else pixels


def plays(gpu, window, count=6):
    """Checks that each of so many frames shows its own colour."""
    indices = []
    for frame in gpu.frames(window, count=count):
        with frame.commands() as cmd:
            cmd.clear(frame.image, (frame.index % 2, 1, 0, 1))
        assert (seen(frame) == (frame.index % 2 * 255, 255, 0, 255)).all()
        indices.append(frame.index)
    assert indices == list(range(count))


@pytest.mark.parametrize("in_flight", [1, 2, 3])
def test_no_semaphore_is_reused_early(driver, in_flight):
    gpu, window = opened(driver)
    driver.lag(graphics=0.1)
    semaphores = []
    for frame in gpu.frames(window, count=300 if driver.fences else 60, in_flight=in_flight):
        with frame.commands() as cmd:
            cmd.clear(frame.image, (1, 0, 0, 1))
        semaphores.append(driver.objects()["Semaphore"])
    assert driver.counters()["presents"] == frame.index + 1
    assert driver.counters()["idle_waits"] == 0
    assert max(semaphores) <= len(gpu.adapter.queues) + len(window._presenter.swapchain.images) + in_flight
    assert len(window._presenter.swapchain.images) != in_flight


def test_every_way_to_first_touch_the_image_waits_for_the_display(simulated):
    """Judged by the specification's rules, from the calls that reach the driver."""
    capture, checker = Capture(simulated), Checker()
    gpu, window = opened(simulated)
    picture, words = gpu.image(np.full((4, 4, 4), RED, np.uint8)), gpu.buffer(16 * 12 * 4)
    fill = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(1)"))

    def draw(cmd, image, **options):
        with cmd.render(image, **options) as p:
            p.draw(fill, 3)

    ways = [
        ("graphics", lambda cmd, image: None),
        ("graphics", draw),
        ("graphics", lambda cmd, image: draw(cmd, image, clear=(0, 0, 0, 1))),
        ("graphics", lambda cmd, image: cmd.blit(picture, image)),
        ("graphics", lambda cmd, image: cmd.blit(picture, image.region((2, 2), (5, 5)))),
        ("graphics", lambda cmd, image: cmd.blit(image, picture)),
        ("graphics", lambda cmd, image: cmd.transition(image, pumice.State.PRESENT)),
        ("compute", lambda cmd, image: cmd.clear(image, (1, 1, 1, 1))),
        ("transfer", lambda cmd, image: cmd.copy(words, image)),
        ("transfer", lambda cmd, image: cmd.copy(image, words)),
    ]
    for frame in gpu.frames(window, count=2 * len(ways)):
        queue, way = ways[frame.index % len(ways)]
        with frame.commands(queue) as cmd:
            way(cmd, frame.image)
    gpu.wait()
    events = capture.take()
    assert sum(getattr(event, "name", "") == "present" for event in events) == 2 * len(ways)
    assert checker.feed(events) == []
    assert checker.unmatched_releases() == []


def test_the_image_starts_black_when_it_comes_round_again(simulated):
    gpu, window = opened(simulated)
    for frame in gpu.frames(window, count=12):
        assert not frame.image.read().any()
        with frame.commands() as cmd:
            cmd.clear(frame.image, (1, 1, 1, 1))


@pytest.mark.parametrize(("srgb", "code"), [(True, 188), (False, 128)])
def test_drawing_and_blitting_encode_alike(simulated, srgb, code):
    gpu, window = opened(simulated, srgb=srgb)
    linear = gpu.image(np.full((5, 40, 4), 0.5, np.float16))
    encoded = gpu.image(np.full((30, 3, 4), 188, np.uint8), "r8g8b8a8_srgb")
    grey = gpu.graphics(glsl.FULL_SCREEN, glsl.fragment("", "vec4(0.5)"))
    for frame in gpu.frames(window, count=3):
        with frame.commands() as cmd:
            if frame.index:
                cmd.blit(linear if frame.index == 1 else encoded, frame.image)
            else:
                with cmd.render(frame.image) as p:
                    p.draw(grey, 3)
        assert frame.image.format == window.format
        assert_allclose(seen(frame)[..., :3], code, atol=1)


def test_an_image_stays_expired(simulated):
    gpu, window = opened(simulated)
    sample = gpu.graphics(
        glsl.FULL_SCREEN, glsl.fragment("layout(binding = 0) uniform sampler2D old;", "texture(old, vec2(0))")
    )
    for frame in gpu.frames(window, count=10):
        if frame.index == 0:
            old, recorded = frame.image, gpu.commands()
            with recorded.render(old, clear=(1, 0, 0, 1)):
                pass
            continue
        if frame.index == 7:
            window.resize((9, 9))
        for use in (
            lambda: gpu.submit(recorded),  # noqa: B023
            lambda: gpu.commands().clear(old, (0, 0, 0, 0)),  # noqa: B023
            lambda: gpu.commands().render(old),  # noqa: B023
            lambda: sample.bind(old=old),  # noqa: B023
            old.read,
            old.view,
        ):
            with pytest.raises(pumice.UsageError, match="belongs to a frame that has ended"):
                use()


def test_a_gathered_write_goes_out_with_its_frame(simulated):
    gpu, window = opened(simulated)
    for frame in gpu.frames(window, count=3):
        frame.image.write(np.full((12, 16, 4), 9, np.uint8))
    assert simulated.counters()["presents"] == 3
    plays(gpu, window)


def test_an_image_that_is_closed_is_still_presented(simulated):
    gpu, window = opened(simulated)
    for frame in gpu.frames(window, count=6):
        frame.image.close()
    assert simulated.counters()["presents"] == 6


@pytest.mark.parametrize(
    ("function", "result", "times", "rebuilds"),
    [
        ("vkAcquireNextImageKHR", "suboptimal", 1, 1),
        ("vkAcquireNextImageKHR", "out_of_date", 1, 1),
        ("vkAcquireNextImageKHR", "out_of_date", 2, 2),
        ("vkAcquireNextImageKHR", "timeout", 2, 0),
        ("vkQueuePresentKHR", "suboptimal", 1, 1),
        ("vkQueuePresentKHR", "out_of_date", 1, 1),
        ("vkQueuePresentKHR", "out_of_date", 2, 2),
    ],
)
def test_rendering_goes_on(driver, function, result, times, rebuilds):
    gpu, window = opened(driver)
    driver.lag(graphics=0.5)
    driver.inject(function, result, 3, 2 + times)
    plays(gpu, window, 8)
    assert driver.counters()["presents"] == 8
    assert driver.calls()["vkCreateSwapchainKHR"] == 1 + rebuilds
    assert driver.objects()["SwapchainKHR"] == 1
    assert driver.counters()["idle_waits"] <= (0 if driver.fences else rebuilds)


def test_resizes_leave_everything_else_alone(driver):
    gpu, window = opened(driver)
    halves = np.array([[RED] * 32 + [GREEN] * 32] * 2, np.uint8)
    target, random, counts = gpu.image(halves), np.random.default_rng(0), []
    size = window.size
    for frame in gpu.frames(window, count=201 if driver.fences else 41, in_flight=1):
        assert frame.size == frame.image.size == size
        with frame.commands() as cmd:
            cmd.blit(target, frame.image)
        assert_array_equal(seen(frame)[-1, [0, -1]], [RED, GREEN])
        counts.append(gpu.stats().objects | {"command_pool": 0, "fence": 0})
        window.resize(size := (int(random.integers(2, 130)), frame.index % 7 + 1))
    assert counts[-1] == counts[5]
    assert driver.objects().get("Fence", 0) <= 2
    assert driver.calls()["vkCreateImage"] == 1


def test_the_size_changes_between_query_and_creation(driver, monkeypatch):
    gpu, window = opened(driver)
    plays(gpu, window, 2)
    pane, answers = window._presenter.pane, iter([(20, 20), (30, 30)])
    monkeypatch.setattr(pane, "size", lambda: next(answers, (40, 40)))
    driver.inject("vkCreateSwapchainKHR", "out_of_date")
    assert [frame.size for frame in gpu.frames(window, count=3)] == [(30, 30), (40, 40), (40, 40)]
    assert driver.objects()["SwapchainKHR"] == 1


def test_frames_pause_at_zero_size_while_uploads_finish(simulated, monkeypatch):
    gpu, window = opened(simulated)
    gpu.streaming.budget = 4096
    pane, looks = window._presenter.pane, []
    monkeypatch.setattr(pane, "poll", lambda wait, poll=pane.poll: looks.append(wait) or poll(wait))
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 4), np.uint8)

    def restore(future):
        future.result()
        window.resize((120, 0))
        time.sleep(0.12)
        window.resize((640, 480))

    sizes = []
    for frame in gpu.frames(window, count=3):
        sizes.append(frame.size)
        if frame.index == 0:
            window.resize((0, 0))
            future = gpu.stream(pixels)
            threading.Thread(target=restore, args=[future]).start()
    assert sizes == [(16, 12), (640, 480), (640, 480)]
    assert looks.count(0) == 5  # every look but the first few of the pause waits
    assert_array_equal(future.result().read(), pixels)


def test_a_paused_loop_ends_when_its_window_is_closed(simulated):
    gpu, window = opened(simulated, (0, 0))
    threading.Timer(0.05, window.close).start()
    assert list(gpu.frames(window)) == []
    assert "surface" not in gpu.stats().objects


@pytest.mark.parametrize("delay", [0, 0.003, 0.01])
def test_another_thread_may_close_a_window_at_any_moment(driver, delay):
    gpu, window = opened(driver)
    driver.lag(graphics=1)
    closer = threading.Timer(delay, window.close)
    closer.start()
    for frame in gpu.frames(window, in_flight=1):
        with frame.commands() as cmd:
            cmd.clear(frame.image, (1, 0, 0, 1))
    closer.join()
    assert "surface" not in gpu.stats().objects


def test_a_break_or_an_exception_leaves_everything_usable(driver):
    gpu, window = opened(driver)
    for _ in range(6):
        for frame in gpu.frames(window):
            with frame.commands() as cmd:
                cmd.clear(frame.image, (1, 0, 0, 1))
            break
        with pytest.raises(KeyError):
            for frame in gpu.frames(window):
                with frame.commands() as cmd:
                    cmd.clear(frame.image, (1, 0, 0, 1))
                    raise KeyError
    assert driver.counters()["presents"] == 12
    plays(gpu, window)


def test_a_loop_that_is_left_hanging_does_not_disturb_the_next(simulated):
    gpu, window = opened(simulated)
    hanging = gpu.frames(window)
    next(hanging)
    for frame in gpu.frames(window, count=2):
        hanging.close()
        assert not frame.image.read().any()
    assert simulated.counters()["presents"] == 3


@pytest.mark.parametrize("place", ["_begin", "_show"])
@pytest.mark.parametrize("then", [plays, lambda gpu, window: window.close()])
def test_ctrl_c_around_a_frame_loses_no_image(driver, monkeypatch, place, then):
    gpu, window = opened(driver)

    def interrupt(*_):
        monkeypatch.setattr(Presenter, place, original)
        raise KeyboardInterrupt

    original = getattr(Presenter, place)
    monkeypatch.setattr(Presenter, place, interrupt)
    with pytest.raises(KeyboardInterrupt):
        list(gpu.frames(window))
    then(gpu, window)
    assert driver.counters()["presents"] == driver.calls()["vkAcquireNextImageKHR"]


@pytest.mark.parametrize(
    "function",
    ["vkCreateSwapchainKHR", "vkCreateSemaphore", "vkAcquireNextImageKHR", "vkQueueSubmit2", "vkQueuePresentKHR"],
)
@pytest.mark.parametrize("then", [plays, lambda gpu, window: window.close()])
def test_the_window_outlives_a_failed_call(driver, function, then):
    gpu = driver.device(validate=function != "vkQueueSubmit2")  # the layer counts a submit that failed as made
    window = pumice.Window.headless(gpu, (16, 12))
    plays(gpu, window, 2)
    window.resize((8, 8))
    driver.inject(function, "out_of_host_memory")
    with pytest.raises(pumice.OutOfMemoryError):
        list(gpu.frames(window, count=2))
    then(gpu, window)
    gpu.close()
    assert driver.objects() == {}


def test_a_window_closes_though_its_last_frame_cannot_be_submitted(simulated):
    gpu = simulated.device(validate=False)  # the layer counts a submit that failed as made
    window = pumice.Window.headless(gpu, (8, 8))
    with pytest.raises(pumice.OutOfMemoryError), window:
        for frame in gpu.frames(window):
            with frame.commands() as cmd:
                cmd.clear(frame.image, (1, 0, 0, 1))
            simulated.inject("vkQueueSubmit2", "out_of_host_memory", 1, math.inf)
    simulated.heal()
    assert "swapchain" not in gpu.stats().objects


@pytest.mark.parametrize("function", ["vkAcquireNextImageKHR", "vkQueuePresentKHR"])
def test_a_lost_device_ends_the_loop_and_still_closes(simulated, function):
    gpu = simulated.device(validate=False)  # the layer objects to whatever follows a loss
    window = pumice.Window.headless(gpu, (8, 8))
    simulated.inject(function, "device_lost", 3)
    with pytest.raises(pumice.DeviceLostError), window:
        list(gpu.frames(window))
    gpu.close()
    assert simulated.objects() == {}


def test_a_frame_can_be_finished_after_close(simulated):
    gpu, window = opened(simulated)
    for frame in gpu.frames(window):
        window.close()
        with frame.commands() as cmd:
            cmd.clear(frame.image, (1, 0, 0, 1))
    assert window.closed
    assert (frame.index, simulated.counters()["presents"]) == (0, 1)
    assert "surface" not in gpu.stats().objects
    assert list(gpu.frames(window)) == []
    with pytest.raises(pumice.UsageError, match="window is closed"):
        _ = window.size


def test_a_toolkit_takes_one_frame_at_a_time(simulated):
    gpu, window = opened(simulated)
    frames = gpu.frames(window)
    for presents in range(1, 4):
        next(frames).present()
        assert simulated.counters()["presents"] == presents
    window.close()
    assert "surface" not in gpu.stats().objects
    assert list(frames) == []


def test_one_list_draws_to_two_windows(driver):
    gpu, left = opened(driver)
    right = pumice.Window.headless(gpu, (5, 5))
    for a, b in zip(gpu.frames(left, count=8), gpu.frames(right, count=8), strict=True):
        with a.commands() as cmd:
            cmd.clear(a.image, (1, 0, 0, 1))
            cmd.blit(a.image, b.image)
        assert (seen(b) == RED).all()
    assert driver.counters()["presents"] == 16


def test_vsync_can_change_during_play(simulated):
    gpu, window = opened(simulated, vsync=False)
    for frame in gpu.frames(window, count=4):
        window.vsync = frame.index > 0
    assert simulated.calls()["vkCreateSwapchainKHR"] == 2


def test_dropping_a_window_and_its_device_frees_them(driver):
    gpu = pumice.Device(validate=True)
    list(gpu.frames(pumice.Window.headless(gpu, (8, 8)), count=3))
    assert "surface" not in gpu.stats().objects
    gc.disable()
    try:
        window = pumice.Window.headless(gpu, (8, 8))
        list(gpu.frames(window, count=3))
        del gpu, window
        assert driver.objects() == {}
    finally:
        gc.enable()


def test_a_window_that_another_thread_drops_closes_later(simulated):
    gpu, *windows = opened(simulated)
    plays(gpu, windows[0], 2)
    dropper = threading.Thread(target=windows.clear)
    dropper.start()
    dropper.join()
    with pumice.Window.headless(gpu, (8, 8)):
        assert gpu.stats().objects["surface"] == 1


def test_mistakes_are_named(simulated):
    gpu, window = opened(simulated)
    for mistake, error, words in [
        (lambda: simulated.device().frames(window), pumice.UsageError, "another device"),
        (lambda: pumice.Window((8, 8)), TypeError, "takes a Device first"),
        (lambda: pumice.Window(gpu, (0, 8)), pumice.UsageError, "size must be from 1"),
        (lambda: pumice.Window(gpu, (8, 8), 3), TypeError, "title takes text"),
        (lambda: window.resize((8, 1 << 20)), pumice.UsageError, "size must be from 0"),
        (lambda: pumice.Window.from_handles(gpu, "x11", 1, 1, size=(8, 8)), pumice.UsageError, "'xlib'"),
        (lambda: pumice.Window.from_handles(gpu, "xlib", 1, size=(8, 8)), TypeError, "and Window as ints"),
        (lambda: pumice.Window.from_handles(gpu, "xlib", 0, 1, size=(8, 8)), pumice.UsageError, "must be from 1"),
        (lambda: pumice.Window.from_handles(gpu, "win32", 1, 1, size=(8, 8)), pumice.UnsupportedError, "win32_surface"),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    simulated.hide("VK_KHR_swapchain")
    with pytest.raises(pumice.UnsupportedError, match="lacks VK_KHR_swapchain"):
        opened(simulated)


@pytest.mark.parametrize(
    ("ending", "status"),
    [("", 0), ("raise KeyError", 1), ("window.close(); window.close()", 0), ("gpu.close(); window.close()", 0)],
)
def test_exit_in_the_middle_of_a_frame(simulated, run_script, ending, status):
    script = f"""
import pumice
gpu = pumice.Device(validate=True)
window = pumice.Window.headless(gpu, (8, 8))
frames = gpu.frames(window)
for frame in next(frames), next(frames):
    pass
with frame.commands() as cmd:
    cmd.clear(frame.image, (1, 0, 0, 1))
{ending}
"""
    done = run_script(script, env={"DISCRETE_LAG_MS": "20,0,0"}, status=status)
    assert done.stderr.endswith("KeyError\n") if status else done.stderr == ""
