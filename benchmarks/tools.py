"""Times what tools add to a frame: Dear ImGui's demo window, and an update of a notebook's display."""

from time import process_time, thread_time

import numpy as np

import pumice

from .report import table
from .scores import number

FRAMES = 60


def imgui_demo(gpu, submit: bool) -> float:
    """`begin` and `draw`, on this thread, with some of the demo's sections open."""
    from imgui_bundle import imgui

    target, times = gpu.image((1280, 720), "r8g8b8a8_srgb"), []
    with pumice.ImGui(gpu) as ui:
        for frame in gpu.frames(count=FRAMES, in_flight=1):
            start = thread_time()
            ui.begin(frame, target.size)
            begun = thread_time()
            imgui.begin("Dear ImGui Demo")
            for section in "Widgets", "Layout & Scrolling":
                imgui.get_state_storage().set_int(imgui.get_id(section), 1)
            imgui.end()
            imgui.show_demo_window()
            built = thread_time()
            ui.draw(cmd := frame.commands(), target)
            if submit:
                gpu.submit(cmd)
            times.append(begun - start + thread_time() - built)
    return float(np.median(times))


def update(image, **options) -> float:
    """The whole process's, as far as the kernel's socket."""
    display, times = image.show(**options), []
    for _ in range(FRAMES // 4):
        start = process_time()
        display.update()
        times.append(process_time() - start)
    return float(np.median(times))


def main() -> None:
    from IPython.core.interactiveshell import InteractiveShell

    InteractiveShell.instance().display_pub.publish = lambda *arguments, **options: None
    y, x = np.indices((1024, 1024))
    field = 0.5 + 0.5 * np.sin(x / 9) * np.cos(y / 13)
    colors = np.dstack([field, field.T, 1 - field])
    with pumice.Device() as gpu:
        times = {
            "ImGui's demo window, recorded": imgui_demo(gpu, False),
            "ImGui's demo window, recorded and submitted": imgui_demo(gpu, True),
            "update, r32_sfloat": update(gpu.image(field)),
            "update, r32_sfloat with cmap": update(gpu.image(field), cmap=[(0, 0, 1), (1, 1, 0)]),
            "update, r8g8b8a8_unorm": update(gpu.image(np.uint8(colors * 255))),
            "update, r16g16b16a16_sfloat": update(gpu.image(colors, "r16g16b16a16_sfloat")),
            "update, r32g32b32a32_sfloat": update(gpu.image(colors)),
            "update, d32_sfloat": update(gpu.image(field, "d32_sfloat")),
        }
        print(f"On {gpu.adapter.name}. Updates are of 1024×1024 texels.\n")
    print(table([["", "ms of CPU time"], *([name, number(1e3 * time)] for name, time in times.items())]))


if __name__ == "__main__":
    main()
