// Makes an 8-bit 2D picture of any view. SAMPLER is its type, and PLACE its coordinates for the pixel `at`.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "srgb.glsl"
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform SAMPLER source;
layout(binding = 1, rgba8) uniform image2D picture;
layout(binding = 2) buffer Extremes { uint negated_least, greatest; } extremes;  // as `ordered` gives them
layout(push_constant) uniform Job {
    vec2 range;     // what becomes black and white. If they are equal, the extremes do.
    int samples;    // how many are averaged
    int channels;   // those that hold data, or 0 for colour
    bool is_linear;
    bool measures;  // this dispatch only finds the extremes
};
shared uint negated_least, greatest;

uint ordered(float value) {
    uint bits = floatBitsToUint(value);
    return bits >> 31 == 0 ? bits | 0x80000000u : ~bits;
}

float unordered(uint bits) {
    return uintBitsToFloat(bits >> 31 == 0 ? ~bits : bits & 0x7FFFFFFFu);
}

void measure(vec4 texel) {
    if (gl_LocalInvocationIndex == 0) negated_least = greatest = 0;
    barrier();
    for (int channel = 0; channel < channels; channel++) {
        if (isnan(texel[channel]) || isinf(texel[channel])) continue;
        atomicMax(negated_least, ordered(-texel[channel]));
        atomicMax(greatest, ordered(texel[channel]));
    }
    barrier();
    if (gl_LocalInvocationIndex == 0) {
        atomicMax(extremes.negated_least, negated_least);
        atomicMax(extremes.greatest, greatest);
    }
}

vec4 spread(vec4 texel) {
    vec2 ends = range.x != range.y ? range : vec2(-unordered(extremes.negated_least), unordered(extremes.greatest));
    if (ends.x == ends.y) ends = vec2(0, 1);
    vec3 shade = (texel.rgb - ends.x) / (ends.y - ends.x);
    return vec4(channels == 1 ? shade.rrr : channels == 2 ? vec3(shade.rg, 0) : shade, 1);
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), at = min(pixel, imageSize(picture) - 1);
    vec4 texel = vec4(0);
    for (int index = 0; index < samples; index++)
        texel += vec4(texelFetch(source, PLACE, index)) / samples;  // with one sample, that index is mip 0
    if (measures)
        measure(texel);
    else if (pixel == at)
        imageStore(picture, at, channels > 0 ? spread(texel) : is_linear ? vec4(encode(texel.rgb), texel.a) : texel);
}
