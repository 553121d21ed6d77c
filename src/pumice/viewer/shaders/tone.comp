#version 450
// Lays the scene over its backdrop, adds the bloom, and brings the light into the range of a screen.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba16f) uniform image2D scene;
layout(binding = 1) uniform sampler2D bloom;
layout(push_constant) uniform Push { vec3 top, bottom; float glow; };

// Light below the knee stays as it is. Above it each channel eases towards 1, so orange burns to gold, then white.
vec3 tone_map(vec3 color) {
    const float KNEE = 0.6, ROOM = 1 - KNEE;
    color += 0.04 * max(max(color.r, max(color.g, color.b)) - 1, 0);
    vec3 over = max(color - KNEE, 0);
    return min(color, KNEE) + ROOM * over / (ROOM + over);
}

void main() {
    ivec2 texel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(scene);
    if (any(greaterThanEqual(texel, size))) return;

    vec2 uv = (texel + 0.5) / size;
    vec4 light = mix(imageLoad(scene, texel), textureLod(bloom, uv, 0), glow);
    vec3 color = light.rgb + (1 - light.a) * mix(top, bottom, uv.y);
    float vignette = 1 - 0.9 * dot(uv - 0.5, uv - 0.5);
    imageStore(scene, texel, vec4(tone_map(color * vignette), 1));
}
