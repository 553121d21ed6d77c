// Rounds the mips to the image's format. Each thread packs a GROUP of texels.

float linear_to_srgb(float value) {
    return 255 * (value <= 0.0031308 ? value * 12.92 : 1.055 * pow(value, 1 / 2.4) - 0.055);
}

// packHalf2x16 may round towards zero, so the value is first moved to the nearest that fits.
uint small_float(float value, int mantissa) {
    int exponent;
    frexp(value, exponent);
    int last_bit = max(exponent, -13) - 1 - mantissa;
    float nearest = ldexp(roundEven(ldexp(value, -last_bit)), last_bit);
    return packHalf2x16(vec2(isinf(value) || isnan(value) ? value : nearest, 0)) >> 10 - mantissa;
}

uint encode(uint word, uint field) {
    float value = uintBitsToFloat(word);
    int bits = width(field);
    if (bits == 32)
        return word;
    switch (NUMERIC) {
    case SRGB: return uint(roundEven(field < 3 ? linear_to_srgb(value) : value));
    case FLOAT: return small_float(value, 10);
    case SMALL_FLOAT: return small_float(value, bits - 5);
    default: return uint(int(roundEven(value)));
    }
}

uvec4 share_exponent(vec3 color) {
    float largest = max(max(color.r, color.g), max(color.b, exp2(-16.0)));
    int exponent;
    frexp(largest, exponent);
    exponent += int(roundEven(ldexp(largest, 9 - exponent)) == 512);
    return uvec4(roundEven(ldexp(color, ivec3(9 - exponent))), exponent + 15);
}

void pack(uint group) {
    uvec4 words = uvec4(0);
    for (uint member = 0; member < GROUP; member++) {
        uvec4 fields = uvec4(0);
        for (uint field = 0; field < CHANNELS; field++)
            fields[field] = load_field(1, group * GROUP + member, field);
        if (NUMERIC == SHARED_EXPONENT)
            fields = share_exponent(uintBitsToFloat(fields.rgb));
        for (uint field = 0; field < 4; field++)
            if (width(field) > 0) {
                uint code = NUMERIC == SHARED_EXPONENT ? fields[field] : encode(fields[field], field);
                uint bit = member * BYTES * 8 + first_bit(field);
                words[bit / 32] |= (code & ~0u >> 32 - width(field)) << bit % 32;
            }
    }
    for (uint word = 0; word < GROUP * BYTES / 4; word++)
        word_at(stored, group * (GROUP * BYTES / 4) + word).value = words[word];
}
