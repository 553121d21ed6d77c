"""Three jets stir ink in a tank. The pressure solver is a kept list, and a graph follows the mean speed.

Give a number of frames to run for longer.
"""

import sys

import numpy as np

import pumice

SIZE = 240, 136
HEAD = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
uniform sampler2D flow;
layout(rgba16f) writeonly uniform image2D result;
#define AT ivec2(gl_GlobalInvocationID.xy)
#define NEAR(field, x, y) texture(field, (AT + vec2(x, y) + 0.5) / imageSize(result))
"""
CARRY = """
uniform sampler2D field;
struct Jet { vec2 place; vec4 gives; };
uniform Sources { Jet jets[3]; float keep; };
void main() {
    vec2 velocity = NEAR(flow, 0, 0).xy;
    vec4 value = keep * NEAR(field, -velocity.x, -velocity.y);
    for (int i = 0; i < 3; i++)
        value = mix(jets[i].gives, value, smoothstep(2, 6, distance(AT, jets[i].place)));
    imageStore(result, AT, value);
}"""
RELAX = """
uniform sampler2D pressure;
void main() {
    float divergence = (NEAR(flow, 1, 0).x - NEAR(flow, -1, 0).x + NEAR(flow, 0, 1).y - NEAR(flow, 0, -1).y) / 2;
    vec4 around = NEAR(pressure, 1, 0) + NEAR(pressure, -1, 0) + NEAR(pressure, 0, 1) + NEAR(pressure, 0, -1);
    imageStore(result, AT, (around - divergence) / 4);
}"""
PROJECT = """
uniform sampler2D pressure;
void main() {
    vec2 slope = vec2(NEAR(pressure, 1, 0).x, NEAR(pressure, 0, 1).x);
    slope -= vec2(NEAR(pressure, -1, 0).x, NEAR(pressure, 0, -1).x);
    bool wall = any(equal(AT, ivec2(0))) || any(equal(AT, imageSize(result) - 1));
    vec2 velocity = wall ? vec2(0) : NEAR(flow, 0, 0).xy - slope / 2;
    imageStore(result, AT, vec4(velocity, length(velocity), 0));
}"""
LINE = "#version 450\nlayout(location = 0) in vec2 point; void main() { gl_Position = vec4(point, 0, 1); }"
WHITE = "#version 450\nlayout(location = 0) out vec4 color; void main() { color = vec4(1); }"
INKS = [(1, 0.15, 0.02, 1), (0.02, 0.7, 0.3, 1), (0.05, 0.2, 1, 1)]

with pumice.Device() as gpu:
    carry, relax, project = (gpu.compute(HEAD + body) for body in (CARRY, RELAX, PROJECT))
    line = gpu.graphics(LINE, WHITE, topology="line_strip")
    flow = gpu.image(SIZE, "r16g16b16a16_sfloat", mips=True)
    moved, ink, next_ink, *pressures = (gpu.image(SIZE, flow.format) for _ in range(5))
    target = gpu.image((960, 544), "r8g8b8a8_srgb")

    solver = gpu.commands()
    for before, after in [pressures, pressures[::-1]] * 15:
        solver.dispatch(relax.bind(flow=moved, pressure=before, result=after), threads=SIZE)
    solver.dispatch(project.bind(flow=moved, pressure=pressures[0], result=flow.view(mip=0)), threads=SIZE)

    readings, speeds = [], [0.0, 0.0]
    for frame in gpu.frames(count=int(sys.argv[1]) if sys.argv[1:] else 150):
        turns = np.arange(3) * 2 * np.pi / 3
        places = np.array(SIZE) * (0.5 + 0.4 * np.c_[np.cos(turns), np.sin(turns)])
        aims = turns + 0.5 * np.sin(frame.index / 15 + turns)
        pushes = np.c_[-3 * np.cos(aims), -3 * np.sin(aims), np.zeros((3, 2))]
        finest = flow.view(mip=0)
        with frame.commands() as cmd:
            for field, result, gifts in (finest, moved, pushes), (ink, next_ink, INKS):
                jets = [{"place": place, "gives": gift} for place, gift in zip(places, gifts, strict=True)]
                cmd.uniforms(Sources={"jets": jets, "keep": 0.997})
                cmd.dispatch(carry.bind(flow=finest, field=field, result=result), threads=SIZE)
        gpu.submit(solver)
        ink, next_ink = next_ink, ink

        while readings and readings[0].done():
            speeds.append(float(readings.pop(0).result()[0, 0, 2]))
        with frame.commands() as cmd:
            cmd.generate_mips(flow)
            readings.append(cmd.read(flow.view(mip=flow.mips - 1)))
            cmd.blit(ink, target)
            graph = np.c_[np.linspace(-1, 1, len(speeds[-200:])), 0.95 - 0.3 * np.array(speeds[-200:])]
            with cmd.render(target) as p:
                p.draw(line, len(graph), vertices=gpu.buffer(graph.astype(np.float32)))

    target.view(swizzle="rgb1").save("fluid.png")
    velocity, before_solver, mean_speed = flow.view(mip=0).read(), moved.read(), readings[-1].result()[0, 0, 2]
    print(f"The mean speed is {mean_speed:.2f} cells a frame.")
