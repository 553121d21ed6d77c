"""An island with no vertex buffer. The shader pulls its height and its neighbours' from a texel buffer."""

import numpy as np

import pumice

SIDE = 128
VERTEX = """#version 450
layout(constant_id = 0) const int SIDE = 2;
layout(binding = 0) uniform samplerBuffer heights;
layout(location = 0) out vec3 color;
float height(ivec2 at) { at = clamp(at, 0, SIDE - 1); return texelFetch(heights, at.y * SIDE + at.x).r; }
void main() {
    ivec2 at = ivec2(gl_VertexIndex / 2, gl_InstanceIndex + gl_VertexIndex % 2), d = ivec2(1, 0);
    float h = height(at);
    vec3 normal = normalize(vec3(height(at - d) - height(at + d), height(at - d.yx) - height(at + d.yx), 6.0 / SIDE));
    vec3 land = mix(vec3(0.1, 0.3, 0.05), vec3(0.3, 0.22, 0.15), smoothstep(0.2, 0.5, h));
    color = h == 0 ? vec3(0.02, 0.15, 0.35) : mix(land, vec3(1), smoothstep(0.65, 0.75, h));
    color *= 0.15 + max(0, dot(normal, vec3(-0.7, 0.3, 0.65)));
    vec2 p = mat2(0.5, 0.5, -0.5, 0.5) * (at * 2.0 / (SIDE - 1) - 1);
    gl_Position = vec4(p.x, 0.1 + 0.8 * p.y - 0.7 * h, 0.5 - 0.4 * p.y, 1);
}
"""
FRAGMENT = """#version 450
layout(location = 0) in vec3 color;
layout(location = 0) out vec4 result;
void main() { result = vec4(color, 1); }
"""
y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
ridges = sum(abs(np.sin(k * (x * np.cos(k) + y * np.sin(k)) + k)) / k for k in (3, 4, 7, 11, 18, 29))
heights = np.rint(np.clip(1.6 * ridges * np.exp(-3 * (x * x + y * y)) - 0.15, 0, 1) * 65535).astype(np.uint16)

with pumice.Device() as gpu:
    strips = gpu.graphics(VERTEX, FRAGMENT, topology="triangle_strip", constants={"SIDE": SIDE})
    island = strips.bind(heights=gpu.buffer(heights).view("r16_unorm"))
    target, depth = gpu.image((600, 400), "r8g8b8a8_srgb"), gpu.image((600, 400), "d32_sfloat")
    with gpu.commands() as cmd, cmd.render(target, depth, clear=(0.6, 0.7, 0.8, 1), clear_depth=1) as p:
        p.draw(island, 2 * SIDE, instances=SIDE - 1)
    target.save("vertex_pulling.png")
