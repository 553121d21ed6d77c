// Applies a swizzle, in place, to texels of four 32-bit channels.
#version 450
layout(local_size_x = 64) in;

layout(binding = 0) buffer Texels { uvec4 texels[]; };
layout(push_constant) uniform Job {
    uvec4 picks; // for each channel, its place in "rgba01"
    uint one;    // as a float or as an integer
};

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= texels.length())
        return;
    uvec4 texel = texels[index];
    uint choices[6] = {texel.r, texel.g, texel.b, texel.a, 0, one};
    texels[index] = uvec4(choices[picks.r], choices[picks.g], choices[picks.b], choices[picks.a]);
}
