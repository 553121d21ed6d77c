"""Dear ImGui's pixels and input, with no desktop."""

import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest
from imgui_bundle import imgui
from rendercanvas.offscreen import RenderCanvas

import pumice
from pumice import UsageError, formats
from pumice.files.texels import linear_to_srgb

SIZE = (96, 64)
NOISE = np.random.default_rng(0).integers(0, 256, (6, 16, 16, 4), np.uint8) | np.uint8((0, 0, 0, 255))
BARE = imgui.WindowFlags_.no_decoration | imgui.WindowFlags_.no_move


@pytest.fixture
def ui(gpu):
    with pumice.ImGui(gpu) as ui:
        yield ui


def drawn(gpu, ui, contents, format="r8g8b8a8_unorm", frames=1):
    """The target's display values, after `contents` has been given the list of shapes behind all windows."""
    target = gpu.image(SIZE, format)
    for frame in gpu.frames(count=frames):
        ui.begin(frame, SIZE)
        contents(imgui.get_background_draw_list())
        with frame.commands() as cmd:
            cmd.clear(target, (1, 1, 1, 1))
            ui.draw(cmd, target)
    pixels = target.read(channels="rgb")
    return 255 * linear_to_srgb(pixels.astype(float)) if "sfloat" in format else pixels.astype(int)


def picture(gpu, ui, view, **options):
    return drawn(gpu, ui, lambda shapes: shapes.add_image(ui.texture(view, **options), (0, 0), (16, 16)))[:16, :16]


def panel(shapes):
    shapes.add_rect_filled((0, 0), (8, 8), imgui.IM_COL32(200, 100, 30, 255))
    shapes.add_rect_filled((8, 0), (16, 8), imgui.IM_COL32(0, 0, 0, 128))
    imgui.set_next_window_pos((10, 12))
    imgui.begin("Panel")
    imgui.button("Press")
    imgui.end()


def test_srgb_unorm_and_window_targets_get_the_same_pixels(gpu, ui):
    plain = drawn(gpu, ui, panel, frames=3)
    assert plain[4, 4].tolist() == [200, 100, 30] and abs(plain[4, 12] - 127).max() <= 1 and plain[20:].min() < 60
    for format in "r8g8b8a8_srgb", "b8g8r8a8_srgb", "b8g8r8a8_unorm":
        assert abs(drawn(gpu, ui, panel, format) - plain).max() <= 1, format
    assert abs(drawn(gpu, ui, panel, "r16g16b16a16_sfloat")[4, 4] - (200, 100, 30)).max() < 1


def test_a_swapchains_image_gets_those_pixels_too(simulated):
    gpu = simulated.device()
    with pumice.Window.headless(gpu, SIZE) as window, pumice.ImGui(gpu, window) as ui:
        plain = drawn(gpu, ui, panel, frames=3)
        for frame in gpu.frames(window, count=1):
            ui.begin(frame)
            panel(imgui.get_background_draw_list())
            with frame.commands() as cmd:
                cmd.clear(frame.image, (1, 1, 1, 1))
                ui.draw(cmd, frame.image)
            assert np.array_equal(frame.image.read(channels="rgb"), plain)


def test_any_view_is_a_picture(gpu, ui):
    colors, light = NOISE[0, ..., :3], (NOISE[0] / 255) ** 2
    samples = gpu.image((16, 16), "r8g8b8a8_srgb", samples=4)
    with gpu.commands() as cmd:
        cmd.clear(samples, (1, 0.25, 0, 1))
    for view, expected in [
        (gpu.image(NOISE[0]), colors),
        (gpu.image(NOISE[0], "r8g8b8a8_srgb", mips=True), colors),
        (gpu.image(NOISE[0]).view(swizzle="bgr1"), colors[..., ::-1]),
        (gpu.image(light), 255 * linear_to_srgb(light[..., :3])),
        (gpu.image(NOISE, cube=True), colors),
        (gpu.image(NOISE).view(layer=4), NOISE[4, ..., :3]),
        (gpu.image(NOISE, kind="3d"), colors),
        (gpu.image(NOISE[0, 0], kind="1d"), colors[:1]),
        (samples, (255, 137, 0)),
    ]:
        assert abs(picture(gpu, ui, view) - expected).max() < 2, view


def test_data_goes_from_black_to_white_over_its_range(gpu, ui):
    ramp = np.arange(256).reshape(16, 16, 1)
    with_nan = np.where(ramp == 7, np.nan, ramp - 300.0)
    for view in [
        gpu.image(0.9 + ramp / 2560, "d32_sfloat"),
        gpu.image((ramp * 3 + 5).astype(np.uint32)),
        gpu.image((ramp - 100).astype(np.int32)),
        gpu.image((ramp + 9).astype(np.uint16)),
        gpu.image(with_nan),
    ]:
        assert abs(picture(gpu, ui, view) - ramp)[ramp[..., 0] != 7].max() <= 1, view
    assert (
        abs(picture(gpu, ui, gpu.image(ramp.astype(np.uint8)), range=(127.5, 0)) - (255 - 2 * ramp).clip(0)).max() <= 1
    )


def test_every_format_that_can_be_sampled_shows(gpu, ui):
    images = [gpu.image((4, 4), name) for name in pumice.Format if "64" not in name and gpu.supports(name, "sampled")]
    images += [image.view(aspect="stencil") for image in images if formats.info(image.format).has_stencil]
    pixels = drawn(gpu, ui, lambda shapes: [shapes.add_image(ui.texture(image), (0, 0), (4, 4)) for image in images])
    assert len(images) > 50 and not pixels[:4, :4].any()


def test_a_texture_lives_as_long_as_its_reference(gpu, ui):
    image = gpu.image(NOISE[0])
    kept, held = ui.texture(image), weakref.ref(ui._renderer.textures.by_number[ui.texture(image).get_tex_id()])
    drawn(gpu, ui, lambda shapes: None, frames=3)
    image.write(NOISE[1])
    pixels = drawn(gpu, ui, lambda shapes, kept=kept: shapes.add_image(kept, (0, 0), (16, 16)))
    assert np.array_equal(pixels[:16, :16], NOISE[1, ..., :3])
    del kept
    assert held() is None


def has_fonts(*languages):
    listed = (subprocess.run(["fc-list", f":lang={language}"], capture_output=True).stdout for language in languages)
    return shutil.which("fc-list") and all(listed)


@pytest.mark.skipif(not has_fonts("he", "ar", "ka", "ja", "ko"), reason="the system lacks fonts for these scripts")
def test_glyphs_of_other_scripts_arrive_when_they_are_used(gpu, ui):
    def ink(text, size=15):
        return drawn(
            gpu, ui, lambda shapes: shapes.add_text(imgui.get_font(), size, (2, 2), 0xFF000000, text)
        ).tobytes()

    missing = ink("\U0010fff0")
    assert len({missing, *map(ink, "aЖλאაա世あ한")}) == 10
    before = ink("Ж")
    for size in range(40, 400, 40):  # which makes the atlas grow
        ink("ABCDEFG", size)
    assert ink("Ж") == before


def test_more_than_65536_vertices(gpu, ui):
    def dots(shapes):
        for index in range(3 * 96 * 64):
            x, y = index % 96, index // 96 % 64
            shapes.add_rect_filled((x, y), (x + 1, y + 1), imgui.IM_COL32(x, y, index // (96 * 64), 255))

    assert np.array_equal(drawn(gpu, ui, dots), np.dstack([*np.indices(SIZE[::-1])[::-1], np.full(SIZE[::-1], 2)]))


def test_input_the_clipboard_and_the_cursor_on_a_hidpi_window(gpu):
    canvas, text, entered = RenderCanvas(size=SIZE, pixel_ratio=2), "", []
    window = pumice.Window.from_canvas(gpu, canvas)
    ui, frames = pumice.ImGui(gpu, window), gpu.frames(window)

    def send(*events):
        nonlocal text
        for kind, fields in events:
            canvas.submit_event({"event_type": kind, **fields})
        for _ in range(len(events) + 2):
            ui.begin(frame := next(frames))
            imgui.set_next_window_pos((0, 0))
            imgui.set_next_window_size((60, 40))
            imgui.begin("Panel", flags=BARE)
            text = imgui.input_text("##text", text)[1]
            entered.extend([text] * imgui.is_item_deactivated_after_edit())
            imgui.end()
            with frame.commands() as cmd:
                ui.draw(cmd, frame.image)
            frame.present()

    def keys(*names):
        return [("key_down", {"key": name}) for name in names] + [("key_up", {"key": name}) for name in names[::-1]]

    click = [(kind, {"x": 20, "y": 16, "button": 1}) for kind in ("pointer_down", "pointer_up")]
    send()
    rows, columns = canvas.draw()[..., :3].any(axis=2).nonzero()
    assert (rows.max(), columns.max()) == (79, 119)
    send(*click)
    assert window._pane().cursor_shape == "text"
    send(
        ("char", {"data": "ab"}),
        *keys("Backspace"),
        ("char", {"data": "世😀"}),
        *keys("Control", "a"),
        *keys("Control", "c"),
    )
    assert (text, window.clipboard) == ("a世😀", "a世😀")
    window.clipboard = "pasted"
    send(*keys("Control", "v"), *keys("Enter"), ("char", {"data": "late"}))
    assert entered == ["pasted"]


def test_contexts_are_apart_and_an_exception_spoils_no_later_frame(gpu, ui, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = drawn(gpu, ui, panel, frames=3)
    with pumice.ImGui(gpu, font_size=30) as other:
        assert not np.array_equal(drawn(gpu, other, panel, frames=3), expected)
    with pytest.raises(ZeroDivisionError):
        drawn(gpu, ui, lambda shapes: imgui.begin("Left open") and 1 / 0)
    assert np.array_equal(drawn(gpu, ui, panel, frames=2), expected)
    assert not list(tmp_path.iterdir())


def test_refusals(gpu, ui, tmp_path, monkeypatch):
    frame, cmd, target = next(gpu.frames()), gpu.commands(), gpu.image(SIZE)
    with pytest.raises(UsageError, match="Call begin"):
        ui.draw(cmd, target)
    with pytest.raises(UsageError, match="Give begin the size"):
        ui.begin(frame)
    ui.begin(frame, SIZE)
    with pytest.raises(UsageError, match="can't blend into"):
        ui.draw(cmd, gpu.image(SIZE, "r32_uint"))
    with pytest.raises(TypeError, match="texture takes"):
        ui.texture(NOISE)
    imgui.get_background_draw_list().add_image(imgui.ImTextureRef(999), (0, 0), (4, 4))
    with pytest.raises(UsageError, match="texture id 999"):
        ui.draw(cmd, target)
    for name, contents in ("text.ttf", b"no font"), ("cut.ttf", b"\0\1\0\0" + bytes(200)):
        (tmp_path / name).write_bytes(contents)
        with pytest.raises(pumice.FileFormatError, match=name):
            pumice.ImGui(gpu, fonts=[tmp_path / name])
    ui.close()
    with pytest.raises(UsageError, match="closed"):
        ui.begin(frame, SIZE)
    monkeypatch.setitem(sys.modules, "imgui_bundle", None)
    with pytest.raises(pumice.UnsupportedError, match="pip install imgui-bundle"):
        pumice.ImGui(gpu)
