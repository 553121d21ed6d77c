// A glTF material, and the reading of its maps.

const int COLOR = 0, SURFACE = 1, NORMAL = 2, OCCLUSION = 3, EMISSIVE = 4;

layout(set = 1, binding = 0) uniform Material {
    vec4 color;
    vec3 emissive, specular;
    float metallic, roughness, normal_scale, occlusion_strength, cutoff;
    uint specular_glossiness, blend, unlit, printed;
    uint signed_normals;  // the normal map holds -1 to 1
    uint present;  // a bit for each slot whose map has arrived
} material;

vec4 read_map(int slot, sampler2D map, vec2 uv) {
    if ((material.present >> slot & 1) == 0) return vec4(1);

    vec2 size = textureSize(map, 0);
    if (material.printed != 0) uv = 0.5 + (uv - 0.5) * min(size.x, size.y) / size;

    // Drivers may choose the mip loosely. Choosing it here gives the same picture on all of them.
    vec2 across = dFdxFine(uv * size), down = dFdyFine(uv * size);
    float footprint = max(max(dot(across, across), dot(down, down)), 1e-8);
    vec4 texel = textureLod(map, uv, 0.5 * log2(footprint) - 0.3);
    return material.printed != 0 ? vec4(mix(vec3(1), clamp(texel.rgb, 0, 1), texel.a), 1) : texel;
}
