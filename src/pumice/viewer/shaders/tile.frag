#version 450
// Shows one image as it is: square texels when enlarged, their average when shrunk, and a chequer where it is clear.

layout(binding = 0) uniform sampler2D image;
layout(push_constant) uniform Push { vec2 pixels; uint signed_values; };

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 result;

void main() {
    ivec2 size = textureSize(image, 0), taps = max(ivec2(ceil(size / pixels)), 1);
    vec4 sum = vec4(0);
    for (int y = 0; y < taps.y; y++)
        for (int x = 0; x < taps.x; x++) {
            vec2 at = uv + ((vec2(x, y) + 0.5) / taps - 0.5) / pixels;
            vec4 texel = texelFetch(image, clamp(ivec2(at * size), ivec2(0), size - 1), 0);
            texel = clamp(signed_values != 0 ? texel * 0.5 + 0.5 : texel, 0, 1);
            sum += vec4(texel.rgb, 1) * texel.a;
        }
    sum /= taps.x * taps.y;
    ivec2 square = ivec2(gl_FragCoord.xy) / 8;
    result = vec4(sum.rgb + (1 - sum.a) * (((square.x + square.y) & 1) == 0 ? 0.1 : 0.16), 1);
}
