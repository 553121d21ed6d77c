// Reads a tight array of texels in any plain format, as numbers that can be averaged.
//
// Channels stay in their stored order. Fixed-point ones keep their codes, which floats hold exactly, and sRGB becomes
// linear light. 32-bit integers would not fit a float, so they are left as fields.

const uint UNSIGNED = 0, SIGNED = 1, SRGB = 2, FLOAT = 3, SMALL_FLOAT = 4, SHARED_EXPONENT = 5, UINT32 = 6, SINT32 = 7;

layout(constant_id = 0) const uint NUMERIC = UNSIGNED;
layout(constant_id = 1) const uint BYTES = 4;
layout(constant_id = 2) const uint CHANNELS = 4;
layout(constant_id = 3) const uint WIDTHS = 0x08080808; // a byte for each field, from the lowest bits up

const uint GROUP = BYTES % 4 == 0 ? 1 : BYTES % 2 == 0 ? 2 : 4; // the fewest texels that fill whole words

int width(uint field) { return int(bitfieldExtract(WIDTHS, 8 * int(field), 8)); }

uint first_bit(uint field) { return bitfieldExtract((WIDTHS << 8) * 0x01010101u, 8 * int(field), 8); }

float srgb_to_linear(float code) {
    float value = code / 255;
    return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

float decode(uint code, uint field) {
    int bits = width(field);
    switch (NUMERIC) {
    case SIGNED: return float(bitfieldExtract(int(code), 0, bits));
    case SRGB: return field < 3 ? srgb_to_linear(float(code)) : float(code);
    case FLOAT: return bits == 32 ? uintBitsToFloat(code) : unpackHalf2x16(code).x;
    case SMALL_FLOAT: return unpackHalf2x16(code << 15 - bits).x; // a half without its sign and its last bits
    default: return float(code);
    }
}

// `texel` counts from the start of mip 0, or of all the others.
uint load_field(uint mip, uint texel, uint field) {
    if (mip > 0)
        return word_at(wide, texel * CHANNELS + field).value;
    uint bit = texel % GROUP * BYTES * 8 + first_bit(field);
    uint bits = word_at(stored, texel / GROUP * (GROUP * BYTES / 4) + bit / 32).value;
    return width(field) == 32 ? bits : bitfieldExtract(bits, int(bit % 32), width(field));
}

vec4 load(uint mip, uint texel) {
    vec4 value = vec4(0);
    if (mip > 0) {
        for (uint field = 0; field < CHANNELS; field++)
            value[field] = uintBitsToFloat(load_field(1, texel, field));
        return value;
    }
    for (uint field = 0; field < CHANNELS; field++)
        value[field] = decode(load_field(0, texel, field), field);
    return NUMERIC == SHARED_EXPONENT ? ldexp(value, ivec4(int(load_field(0, texel, 3)) - 24)) : value;
}
