"""A bar of stars winds into a spiral. A compute shader moves them, and a pass draws the same buffer as vertices."""

import numpy as np

import pumice

MOVE = """#version 450
layout(local_size_x = 64) in;
struct Star { vec2 position, velocity; };
layout(binding = 0) buffer Stars { Star at[]; } stars;
layout(push_constant) uniform Step { float seconds; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= stars.at.length()) return;
    Star star = stars.at[i];
    star.velocity -= seconds * star.position / (dot(star.position, star.position) + 0.04);
    star.position += seconds * star.velocity;
    stars.at[i] = star;
}
"""
VERTEX = """#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in vec2 velocity;
layout(location = 0) out vec3 glow;
void main() {
    gl_Position = vec4(position, 0, 1);
    gl_PointSize = 1;
    glow = mix(vec3(0.12, 0.05, 0.015), vec3(0.03, 0.07, 0.2), smoothstep(0.6, 1.0, length(velocity)));
}
"""
FRAGMENT = """#version 450
layout(location = 0) in vec3 glow;
layout(location = 0) out vec4 result;
void main() { result = vec4(glow, 0); }
"""
start = np.zeros(100_000, [("position", "f4", 2), ("velocity", "f4", 2)])
start["position"] = np.random.default_rng(1).normal(0, (0.36, 0.09), (len(start), 2))
x, y = start["position"].T
start["velocity"] = np.transpose([-y, x] / np.sqrt(x * x + y * y + 0.04))  # circular orbits

with pumice.Device() as gpu:
    stars = gpu.buffer(start, name="stars")
    move = gpu.compute(MOVE).bind(stars=stars)
    points = gpu.graphics(VERTEX, FRAGMENT, topology="point_list", blend="add")
    target = gpu.image((512, 512), "r16g16b16a16_sfloat")
    with gpu.commands() as cmd:
        for _ in range(100):
            cmd.dispatch(move, threads=len(start), push={"seconds": 0.025})
        with cmd.render(target, clear=(0, 0, 0.004, 1)) as p:
            p.draw(points, len(start), vertices=stars)
    target.save("particles.png")
    end = stars.read()
    print(f"The stars have moved {np.linalg.norm(end['position'] - start['position'], axis=1).mean():.2f} on average.")
