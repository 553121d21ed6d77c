"""An editor with a panel. Click a shape to pick it, drag with the right button to turn, and scroll to zoom.

It needs the `window` and `imgui` extras.
"""

import numpy as np
from imgui_bundle import imgui
from shapes import Scene

import pumice


class Editor:
    def __init__(self, gpu, window):
        self.window, self.scene, self.ui = window, Scene(gpu), pumice.ImGui(gpu, window)
        self.selected, self.wireframe, self.pick = 0, False, None

    def draw(self, frame):
        window, scene = self.window, self.scene
        if self.pick and self.pick.done():
            self.selected, self.pick = self.pick.result().item(), None
        self.ui.begin(frame)
        in_scene = not imgui.get_io().want_capture_mouse
        if in_scene:
            self.move_camera()
        with frame.commands() as cmd:
            scene.draw(cmd, frame.size, self.selected, self.wireframe)
            if in_scene and "left" in window.clicked:
                self.pick = cmd.read(scene.ids.region(window.pixel, (1, 1)))
            cmd.blit(scene.color, frame.image)
            self.panel()
            self.ui.draw(cmd, frame.image)

    def move_camera(self):
        window, scene = self.window, self.scene
        scene.distance = np.clip(scene.distance * 0.9**window.scroll, 3, 30)
        if "right" in window.buttons:
            across, down = np.divide(window.mouse_delta, 150 * window.scale)
            scene.yaw, scene.pitch = scene.yaw - across, np.clip(scene.pitch + down, -1.5, 1.5)

    def panel(self):
        imgui.set_next_window_pos((8, 8), imgui.Cond_.once)
        imgui.begin("Scene", flags=imgui.WindowFlags_.always_auto_resize)
        imgui.push_item_width(110)
        _, self.wireframe = imgui.checkbox("Wireframe", self.wireframe)
        if self.selected:
            names, shape = self.scene.names, self.scene.shapes[index := self.selected - 1]
            _, names[index] = imgui.input_text("Name", names[index])
            _, shape["color"] = imgui.color_edit3("Colour", shape["color"].tolist(), imgui.ColorEditFlags_.no_inputs)
            _, shape["position"] = imgui.drag_float3("Place", shape["position"].tolist(), 0.02, format="%.1f")
            _, shape["roundness"] = imgui.slider_float("Round", shape["roundness"], 0, 1)
        else:
            imgui.text_disabled("Click a shape.")
        width, height = self.scene.ids.size
        imgui.image(self.ui.texture(self.scene.ids), (110, 110 * height / width))
        imgui.end()


if __name__ == "__main__":
    with pumice.Device() as gpu, pumice.Window(gpu, (960, 600), "Editor") as window:
        editor = Editor(gpu, window)
        for frame in gpu.frames(window):
            editor.draw(frame)
