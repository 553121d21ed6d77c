// Makes a mip from the one above it with a box filter, in which each texel counts by the area that it covers.
#version 450
layout(local_size_x = 64) in;

layout(binding = 0) readonly buffer Source { uint words[]; } source;
layout(binding = 1) writeonly buffer Target { uint words[]; } target; // a word for each channel

#include "texels.glsl"

layout(constant_id = 4) const int ALPHA = -1; // the channel that weights the others
layout(constant_id = 5) const bool NEAREST = false;

layout(push_constant) uniform Job {
    uint first, count;               // the texels to make, counted through all layers
    uint source_start, target_start; // where each mip's texel 0 is in its buffer, modulo 2³²
    uvec3 above;                     // the size of the source
};

// Along an odd axis of 2n + 1 texels, each of the n new ones covers parts of three.
uint weight(uint length, uint at, uint tap) {
    return length % 2 == 0 || length == 1 ? 1 : tap == 0 ? length / 2 - at : tap == 1 ? length / 2 : at + 1;
}

// Divides 64 bits by 32, to the nearest and then to even, so that no bias builds up down the chain.
uint divide(uint high, uint low, uint divisor) {
    for (int bit = 0; bit < 32; bit++) {
        high = high << 1 | low >> 31;
        low = low << 1 | uint(high >= divisor);
        high -= high >= divisor ? divisor : 0;
    }
    return low + uint(2 * high + (low & 1) > divisor);
}

void main() {
    if (gl_GlobalInvocationID.x >= count)
        return;
    uint index = first + gl_GlobalInvocationID.x;
    uvec3 size = max(above / 2, 1);
    uvec3 at = uvec3(index, index / size.x, index / (size.x * size.y)) % size;
    uint layer = index / (size.x * size.y * size.z);
    uvec3 taps = NEAREST ? uvec3(1) : min(above, 2 + above % 2);
    uvec3 totals = mix(taps, above, equal(taps, uvec3(3)));

    vec4 mean = vec4(0), weighted = vec4(0), least = vec4(uintBitsToFloat(0x7F800000)), most = -least;
    uvec4 high = uvec4(0), low = uvec4(0);
    uint bias = NUMERIC == SINT32 ? 1u << 31 : 0;
    for (uint z = 0; z < taps.z; z++)
        for (uint y = 0; y < taps.y; y++)
            for (uint x = 0; x < taps.x; x++) {
                uvec3 from = 2 * at + uvec3(x, y, z);
                uint texel = source_start + ((layer * above.z + from.z) * above.y + from.y) * above.x + from.x;
                uvec3 parts = uvec3(weight(above.x, at.x, x), weight(above.y, at.y, y), weight(above.z, at.z, z));
                if (NUMERIC >= UINT32) {
                    for (uint field = 0; field < CHANNELS; field++) {
                        uint upper, lower, carry;
                        umulExtended(load_field(texel, field) ^ bias, parts.x * parts.y * parts.z, upper, lower);
                        low[field] = uaddCarry(low[field], lower, carry);
                        high[field] += upper + carry;
                    }
                    continue;
                }
                vec3 shares = vec3(parts) / vec3(totals);
                float share = NEAREST ? 1 : shares.x * shares.y * shares.z;
                vec4 value = load(texel);
                mean += share * value;
                weighted += share * max(value[max(ALPHA, 0)], 0) * value;
                least = min(least, value);
                most = max(most, value);
            }

    // Where all is transparent there is nothing to weight by, and the plain mean stays.
    float alpha = mean[max(ALPHA, 0)];
    if (ALPHA >= 0 && alpha > 0)
        mean = mix(weighted / alpha, mean, equal(ivec4(0, 1, 2, 3), ivec4(ALPHA)));
    mean = mix(clamp(mean, least, most), mean, isnan(mean)); // rounding must not move a flat area

    for (uint field = 0; field < CHANNELS; field++)
        target.words[(target_start + index) * CHANNELS + field] = NUMERIC >= UINT32
            ? divide(high[field], low[field], totals.x * totals.y * totals.z) ^ bias
            : floatBitsToUint(mean[field]);
}
