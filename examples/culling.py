"""A field of 10,000 blocks, each with its own texture. The GPU picks those in view, and draws them with one call."""

import numpy as np

import pumice

SIDE, SIZE = 100, (800, 450)
COMMON = """#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
layout(buffer_reference) readonly buffer Blocks { vec4 at[]; };  // the centre, and half the height
layout(buffer_reference) buffer Draws { uvec4 at[]; };
layout(buffer_reference) buffer Count { uint value; };
layout(binding = 0) uniform Scene { mat4 camera; Blocks blocks; } scene;
vec3 corner(uint block, uint bits) {
    vec4 it = scene.blocks.at[block];
    return it.xyz + vec3(0.5, it.w, 0.5) * (vec3(bits & 1, bits >> 1 & 1, bits >> 2) * 2 - 1);
}
"""
CULL = """
layout(local_size_x = 100) in;
layout(push_constant) uniform Push { Draws draws; Count count; };
void main() {
    uint block = gl_GlobalInvocationID.x;
    vec4 inside = vec4(-1);  // how far its best corner is within each side of the view
    for (uint bits = 0; bits < 8; bits++) {
        vec4 p = scene.camera * vec4(corner(block, bits), 1);
        inside = max(inside, p.w + vec4(p.xy, -p.xy));
    }
    if (all(greaterThan(inside, vec4(0)))) draws.at[atomicAdd(count.value, 1)] = uvec4(14, 1, 0, block);
}
"""
VERTEX = """
layout(location = 0) out vec3 place;
layout(location = 1) flat out uint material;
void main() {
    const uint STRIP[14] = {3, 2, 7, 6, 4, 2, 0, 3, 1, 7, 5, 4, 1, 0};
    material = gl_InstanceIndex;
    place = corner(material, STRIP[gl_VertexIndex]);
    gl_Position = scene.camera * vec4(place, 1);
}
"""
FRAGMENT = """
layout(binding = 1) uniform sampler2D textures[];
layout(location = 0) in vec3 place;
layout(location = 1) flat in uint material;
layout(location = 0) out vec4 result;
void main() {
    vec3 normal = abs(normalize(cross(dFdx(place), dFdy(place))));
    vec2 uv = normal.y > 0.5 ? place.xz : normal.x > 0.5 ? place.zy : place.xy;
    vec3 color = texture(textures[nonuniformEXT(material)], uv).rgb;
    color *= dot(normal, vec3(0.35, 1, 0.6)) * smoothstep(-1, 2, place.y);
    result = vec4(mix(vec3(0.6, 0.7, 0.8), color, exp(-pow(0.016 / gl_FragCoord.w, 2))), 1);
}
"""
random = np.random.default_rng(1)
z, x = np.indices((SIDE, SIDE)).reshape(2, -1) - SIDE / 2
heights = 0.3 + random.random(SIDE**2) ** 3 + 1.2 * (1 + np.sin(x / 6) * np.cos(z / 5))
blocks = np.c_[x, heights, z, heights].astype(np.float32)
hues = 0.55 + 0.45 * np.cos((x + z)[:, None] / 9 + random.normal(0, 0.4, (SIDE**2, 1)) + [0, 2.1, 4.2])
pictures = np.full((SIDE**2, 4, 4, 4), 255, np.uint8)
pictures[..., :3] = 255 * hues[:, None, None] * random.uniform(0.7, 1, (SIDE**2, 4, 4, 1))

eye, ahead = np.array([-14.0, 13, 22]), np.array([0.48, -0.36, -0.8])
right = np.cross(ahead, [0, 1, 0]) / np.hypot(ahead[0], ahead[2])
axes = np.array([right * 1.1, np.cross(ahead, right) * 1.1 * SIZE[0] / SIZE[1], ahead, ahead])
camera = np.c_[axes, -axes @ eye - [0, 0, 0.5, 0]]

with pumice.Device() as gpu:
    tiled = gpu.sampler("nearest", address="repeat")
    textures = gpu.table((gpu.image(picture, "r8g8b8a8_srgb"), tiled) for picture in pictures)
    cull = gpu.compute(COMMON + CULL)
    paint = gpu.graphics(COMMON + VERTEX, COMMON + FRAGMENT, topology="triangle_strip").bind(textures=textures)
    draws, count = gpu.buffer((SIDE**2, 4), dtype=np.uint32), gpu.buffer((1,), dtype=np.uint32)
    target, depth = gpu.image(SIZE, "r8g8b8a8_srgb"), gpu.image(SIZE, "d32_sfloat")
    with gpu.commands() as cmd:
        cmd.uniforms(scene={"camera": camera, "blocks": gpu.buffer(blocks)})
        cmd.fill(count, 0)
        cmd.dispatch(cull, threads=SIDE**2, push={"draws": draws, "count": count})
        with cmd.render(target, depth, clear=(0.6, 0.7, 0.8, 1), clear_depth=1) as p:
            p.draw_indirect(paint, draws, count=count)
    target.save("culling.png")
    drawn = draws.read()[: count.read()[0], 3]
    print(f"{len(drawn):,} of {SIDE**2:,} blocks are in view.")
