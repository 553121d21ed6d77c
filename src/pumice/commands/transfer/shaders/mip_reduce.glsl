// Makes a mip from the one above it with a box filter, in which each texel counts by the area that it covers.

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

// `start` is the mip's, and `index` counts its texels through all layers.
void reduce(uint mip, uint start, uint index) {
    uvec3 above = size_of(mip - 1), size = size_of(mip);
    uint source_start = mip > 1 ? start - room_of(mip - 1) : 0;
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
                        umulExtended(load_field(mip - 1, texel, field) ^ bias, parts.x * parts.y * parts.z, upper, lower);
                        low[field] = uaddCarry(low[field], lower, carry);
                        high[field] += upper + carry;
                    }
                    continue;
                }
                vec3 shares = vec3(parts) / vec3(totals);
                float share = NEAREST ? 1 : shares.x * shares.y * shares.z;
                vec4 value = load(mip - 1, texel);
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
        word_at(wide, (start + index) * CHANNELS + field).value = NUMERIC >= UINT32
            ? divide(high[field], low[field], totals.x * totals.y * totals.z) ^ bias
            : floatBitsToUint(mean[field]);
}
