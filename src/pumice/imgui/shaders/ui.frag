#version 450
#extension GL_GOOGLE_include_directive : require
#include "srgb.glsl"
layout(location = 0) in vec2 at;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 result;
layout(binding = 0) uniform sampler2D picture;
layout(push_constant) uniform Draw { vec2 scale, shift; bool linear_picture, linear_target; };

// Dear ImGui's colours, gradients and tints are all in sRGB's encoding.
void main() {
    vec4 texel = texture(picture, at);
    if (linear_picture) texel.rgb = encode(texel.rgb);
    result = tint * texel;
    if (linear_target) result.rgb = decode(result.rgb);
}
