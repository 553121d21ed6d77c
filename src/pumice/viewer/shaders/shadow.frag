#version 450
// Lets light through the holes of a masked material, and through the clearer half of a blended one.
#include "material.glsl"

layout(set = 1, binding = 1) uniform sampler2D color_map;

layout(location = 0) in vec3 uv_and_alpha;

void main() {
    float alpha = material.color.a * uv_and_alpha.z * read_map(COLOR, color_map, uv_and_alpha.xy).a;
    if (alpha < (material.blend != 0 ? 0.5 : material.cutoff)) discard;
}
