"""A sunset in a cube map, seen directly and in a mirror ball."""

import numpy as np

import pumice

VERTEX = """#version 450
layout(location = 0) out vec2 screen;
void main() { screen = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1; gl_Position = vec4(screen, 0, 1); }
"""
FRAGMENT = """#version 450
layout(binding = 0) uniform samplerCube sky;
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;
void main() {
    vec3 ray = normalize(vec3(screen * vec2(1.2, -0.8), 1)), ball = vec3(0, 0, 2.2);
    float along = dot(ray, ball), inside = 1 - dot(ball, ball) + along * along;
    vec3 normal = ray * (along - sqrt(max(inside, 0))) - ball;
    vec3 mirrored = 0.8 * texture(sky, reflect(ray, normal)).rgb;
    result = vec4(mix(texture(sky, ray).rgb, mirrored, clamp(inside / fwidth(inside), 0, 1)), 1);
}
"""


def sunset(direction):
    x, y, z = np.split(direction / np.linalg.norm(direction, axis=-1, keepdims=True), 3, axis=-1)
    haze, sun = np.exp(-6 * abs(y)), np.exp(200 * (0.12 * y - 0.66 * x + 0.741 * z - 1))
    above = (1 - haze) * (0.03, 0.1, 0.4) + haze * (0.9, 0.35, 0.12) + sun * (3, 2, 1)
    ripples = np.sin(3 * x / np.minimum(y, -0.01)) * np.sin(3 * z / np.minimum(y, -0.01))
    return np.where(y > 0, above, above * (0.25 + 0.2 * (1 - haze) * np.tanh(8 * ripples)))


t, s = (np.indices((256, 256)) + 0.5) / 128 - 1
one = np.ones_like(s)
faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]  # +X −X +Y −Y +Z −Z

with pumice.Device() as gpu:
    sky = gpu.image(sunset(np.moveaxis(faces, 1, -1)).astype(np.float16), cube=True, mips=True)
    target = gpu.image((600, 400), "r8g8b8a8_srgb")
    with gpu.commands() as cmd, cmd.render(target) as p:
        p.draw(gpu.graphics(VERTEX, FRAGMENT).bind(sky=sky), 3)
    target.save("cube_sky.png")
