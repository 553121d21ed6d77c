#version 450
// Blurs one mip into its neighbour: the next smaller on the way down, the next larger on the way up.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba16f) uniform image2D target;
layout(push_constant) uniform Push { float keep; };  // how much of the target stays

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(texel, size))) return;

    vec2 uv = (texel + 0.5) / size, reach = 1.0 / textureSize(source, 0);
    vec4 blurred = vec4(0);
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            blurred += textureLod(source, uv + vec2(x, y) * reach, 0) * (2 - abs(x)) * (2 - abs(y)) / 16;
    imageStore(target, texel, keep > 0 ? mix(blurred, imageLoad(target, texel), keep) : blurred);
}
