#version 450
// Shows one image as it is: square texels when enlarged, their average when shrunk, and a chequer where it is clear.

layout(binding = 0) uniform sampler2D image;
layout(push_constant) uniform Push { vec2 pixels; uint mode; };

// Normalised values are shown as the codes that they are, as any picture viewer would, and not as amounts of light.
const uint LIGHT = 0, UNORM = 1, SNORM = 2;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

vec3 from_srgb(vec3 code) {
    return mix(code / 12.92, pow((code + 0.055) / 1.055, vec3(2.4)), greaterThan(code, vec3(0.04045)));
}

void main() {
    ivec2 size = textureSize(image, 0), taps = max(ivec2(ceil(size / pixels)), 1);
    vec4 sum = vec4(0);
    for (int y = 0; y < taps.y; y++)
        for (int x = 0; x < taps.x; x++) {
            vec2 at = uv + ((vec2(x, y) + 0.5) / taps - 0.5) / pixels;
            vec4 texel = texelFetch(image, clamp(ivec2(at * size), ivec2(0), size - 1), 0);
            texel = mix(texel, vec4(0), isnan(texel));
            texel = clamp(mode == SNORM ? texel * 0.5 + 0.5 : texel, 0, 1);
            if (mode != LIGHT) texel.rgb = from_srgb(texel.rgb);
            sum += vec4(texel.rgb, 1) * texel.a;
        }
    sum /= taps.x * taps.y;
    ivec2 square = ivec2(gl_FragCoord.xy) / 8;
    result = vec4(sum.rgb + (1 - sum.a) * (((square.x + square.y) & 1) == 0 ? 0.1 : 0.16), 1);
}
