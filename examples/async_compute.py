"""The compute queue works out the next Julia set while the graphics queue colours this one.

There are two fields, so that neither queue waits for the other. Pumice adds the semaphores and hands each field from
queue to queue. On a device with one queue, the same code runs in order.
"""

import cmath

import pumice

ESCAPE = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32f) uniform writeonly image2D field;
layout(push_constant) uniform Julia { vec2 c; };
void main() {
    vec2 size = imageSize(field), z = (2 * vec2(gl_GlobalInvocationID) + 1 - size) / size.y * 1.1;
    int n = 0;
    for (; n < 64 && dot(z, z) < 256; n++) z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
    imageStore(field, ivec2(gl_GlobalInvocationID), vec4(n < 64 ? n + 3 - log2(log2(dot(z, z))) : 64));
}
"""
VERTEX = """#version 450
void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }
"""
FRAGMENT = """#version 450
layout(binding = 0, r32f) uniform readonly image2D field;
layout(location = 0) out vec4 result;
void main() { result = vec4(pow(vec3(imageLoad(field, ivec2(gl_FragCoord)).r / 64), vec3(2, 1.5, 1)), 1); }
"""
SIZE, FRAMES = (600, 400), 6


def constant(frame):
    return cmath.rect(0.7885, 2.92 + 0.006 * frame)


with pumice.Device() as gpu:
    fields = [gpu.image(SIZE, "r32_sfloat", name=f"field {index}") for index in range(2)]
    target = gpu.image(SIZE, "r8g8b8a8_srgb")
    escape, paint = gpu.compute(ESCAPE), gpu.graphics(VERTEX, FRAGMENT)

    def prepare(index):
        c = constant(index)
        with gpu.commands("compute") as cmd:
            cmd.dispatch(escape.bind(field=fields[index % 2]), threads=SIZE, push={"c": (c.real, c.imag)})

    prepare(0)
    for frame in gpu.frames(count=FRAMES):
        with frame.commands() as cmd, cmd.render(target) as p:
            p.draw(paint.bind(field=fields[frame.index % 2]), 3)
        prepare(frame.index + 1)
    target.save("async_compute.png")
