"""A floor that recedes to the horizon: indices, a uniform matrix, mips and an anisotropic sampler.

Give it the path of a picture to use that as the texture.
"""

import sys

import numpy as np

import pumice

VERTEX = """#version 450
layout(binding = 0) uniform Camera { mat4 matrix; } camera;
layout(location = 0) in vec3 position;
layout(location = 0) out vec2 uv;
void main() { gl_Position = camera.matrix * vec4(position, 1); uv = position.xz / 2; }
"""
FRAGMENT = """#version 450
layout(binding = 1) uniform sampler2D tiles;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;
void main() { result = texture(tiles, uv); }
"""
corners = np.array([(-400, 1, 0.5), (400, 1, 0.5), (400, 1, 400), (-400, 1, 400)], np.float32)  # y points down
indices = np.array([0, 1, 2, 2, 3, 0], np.uint16)
perspective = np.array([[1, 0, 0, 0], [0, 1.5, -0.5, 0], [0, 0, 1, -0.1], [0, 0, 1, 0]])
y, x = np.indices((256, 256)) // 128
checks = np.array([(240, 235, 220), (200, 60, 40)], np.uint8)[x ^ y]

with pumice.Device() as gpu:
    tiles = gpu.load(sys.argv[1], mips=True) if sys.argv[1:] else gpu.image(checks, "r8g8b8a8_srgb", mips=True)
    floor = gpu.graphics(VERTEX, FRAGMENT).bind(tiles=(tiles, gpu.sampler(address="repeat", anisotropy=16)))
    target = gpu.image((600, 400), "r8g8b8a8_srgb")
    with gpu.commands() as cmd, cmd.render(target, clear=(0.3, 0.5, 0.8, 1)) as p:
        p.uniforms(camera=perspective)
        p.draw(floor, 6, vertices=gpu.buffer(corners), indices=gpu.buffer(indices))
    target.save("textured_quad.png")
