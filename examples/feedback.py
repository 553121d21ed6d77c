"""Each frame draws the one before it, turned and faded, under three moving lights. Two images take turns.

With --window, it runs in one until that is closed.
"""

import sys

import pumice

VERTEX = """#version 450
layout(location = 0) out vec2 screen;
void main() { screen = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1; gl_Position = vec4(screen, 0, 1); }
"""
FRAGMENT = """#version 450
layout(binding = 0) uniform sampler2D before;
layout(push_constant) uniform Clock { float time; };
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;
void main() {
    vec2 from = mat2(0.945, 0.11, -0.11, 0.945) * screen;
    result = vec4(0.94 * texture(before, from / 2 + 0.5).rgb, 1);
    for (int i = 0; i < 3; i++) {
        vec2 light = 0.16 * vec2(cos(time + 2.094 * i), sin(time + 2.094 * i));
        vec3 color = 0.55 + 0.45 * cos(2.094 * i + vec3(0, 2, 4));
        result.rgb += color * (1 - smoothstep(0.015, 0.03, distance(screen, light)));
    }
}
"""

with pumice.Device() as gpu:
    window = pumice.Window(gpu, (384, 384), "Feedback") if "--window" in sys.argv else None
    images = [gpu.image((384, 384), "r16g16b16a16_sfloat") for _ in range(2)]
    pipeline = gpu.graphics(VERTEX, FRAGMENT)
    echoes = [pipeline.bind(before=image) for image in reversed(images)]
    for frame in gpu.frames(window, count=None if window else 40):
        now = images[frame.index % 2]
        with frame.commands() as cmd:
            with cmd.render(now) as p:
                p.draw(echoes[frame.index % 2], 3, push={"time": frame.index / 10})
            if window:
                cmd.blit(now, frame.image)
    now.save("feedback.png")
