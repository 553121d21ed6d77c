"""The coloured triangle, from an interleaved vertex buffer."""

import numpy as np

import pumice

VERTEX = """#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in vec3 color;
layout(location = 0) out vec3 tint;
void main() { gl_Position = vec4(position, 0, 1); tint = color; }
"""
FRAGMENT = """#version 450
layout(location = 0) in vec3 tint;
layout(location = 0) out vec4 result;
void main() { result = vec4(tint, 1); }
"""
corners = np.array(
    [((0, -0.8), (1, 0, 0)), ((0.8, 0.8), (0, 1, 0)), ((-0.8, 0.8), (0, 0, 1))],
    dtype=[("position", "f4", 2), ("color", "f4", 3)],
)

with pumice.Device() as gpu:
    target = gpu.image((512, 512), "r8g8b8a8_srgb")
    pipeline = gpu.graphics(VERTEX, FRAGMENT)
    with gpu.commands() as cmd, cmd.render(target, clear=(0, 0, 0, 1)) as p:
        p.draw(pipeline, 3, vertices=gpu.buffer(corners))
    target.save("triangle.png")
