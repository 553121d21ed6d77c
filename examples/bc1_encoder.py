"""Compresses a picture to BC1 on the GPU. The shader writes through a view in which one texel is one 4×4 block.

Give it the path of a picture to compress that.
"""

import sys

import numpy as np

import pumice

ENCODE = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rg32ui) uniform writeonly uimage2D blocks;

uint pack565(vec3 color) { uvec3 c = uvec3(color * vec3(31, 63, 31) + 0.5); return c.r << 11 | c.g << 5 | c.b; }
vec3 unpack565(uint c) { return vec3(c >> 11, c >> 5 & 63, c & 31) / vec3(31, 63, 31); }

void main() {
    ivec2 block = ivec2(gl_GlobalInvocationID);
    if (any(greaterThanEqual(block, imageSize(blocks)))) return;
    vec3 texels[16];
    for (int i = 0; i < 16; i++)
        texels[i] = texelFetch(source, min(block * 4 + ivec2(i % 4, i / 4), textureSize(source, 0) - 1), 0).rgb;

    vec3 a = texels[0], b = a;  // the ends of the palette are two texels that lie far apart
    for (int i = 0; i < 16; i++) if (distance(texels[i], b) > distance(a, b)) a = texels[i];
    for (int i = 0; i < 16; i++) if (distance(texels[i], a) > distance(a, b)) b = texels[i];
    uint first = max(pack565(a), pack565(b)), last = min(pack565(a), pack565(b)), indices = 0;

    vec3 origin = unpack565(first), axis = unpack565(last) - origin;
    for (int i = 0; i < 16 && first != last; i++) {
        float along = clamp(dot(texels[i] - origin, axis) / dot(axis, axis), 0, 1);
        indices |= uint[](0, 2, 3, 1)[int(along * 3 + 0.5)] << 2 * i;
    }
    imageStore(blocks, block, uvec4(first | last << 16, indices, 0, 0));
}
"""
y, x = np.indices((384, 512)) / 64
swirl = np.sin(x + 2 * np.sin(y)) + np.cos(1.3 * y + np.sin(2 * x))
picture = np.rint(127.5 + 127.5 * np.sin(2 * swirl[..., None] + (0, 1, 2))).astype(np.uint8)

with pumice.Device() as gpu:
    source = gpu.load(sys.argv[1], srgb=False) if sys.argv[1:] else gpu.image(picture)
    compressed = gpu.image(source.size, "bc1_rgb_srgb_block", view_formats=["r32g32_uint"])
    blocks = compressed.view(format="r32g32_uint")
    with gpu.commands() as cmd:
        cmd.dispatch(gpu.compute(ENCODE).bind(source=source, blocks=blocks), threads=blocks.size)
    compressed.save("bc1_encoder.ktx2")
    compressed.save("bc1_encoder.png")
