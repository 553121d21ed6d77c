#version 450
// glTF's materials under a sun, a lamp and a sky. The result is premultiplied by its opacity.
#include "material.glsl"

const float PI = 3.14159265;
const int SKY_SHADOWS = 16;

layout(binding = 1) uniform Camera { mat4 to_clip; vec3 eye; } camera;
layout(binding = 2) uniform Lighting {
    vec3 sun_direction, sun_color, sky_color, lamp_position, lamp_color;
    vec2 haze;
} lighting;
layout(binding = 3) uniform Shadows { mat4 sun; mat4 sky[SKY_SHADOWS]; float radius; } shadows;
layout(binding = 4) uniform sampler2DShadow sun_shadow;
layout(binding = 5) uniform sampler2DArrayShadow sky_shadows;
layout(binding = 6) uniform samplerCubeShadow lamp_shadow;
layout(binding = 7) uniform samplerCube sky;

layout(set = 1, binding = 1) uniform sampler2D color_map;
layout(set = 1, binding = 2) uniform sampler2D surface_map;
layout(set = 1, binding = 3) uniform sampler2D normal_map;
layout(set = 1, binding = 4) uniform sampler2D occlusion_map;
layout(set = 1, binding = 5) uniform sampler2D emissive_map;

layout(location = 0) in Point { vec3 position, normal; vec4 tangent, tint; vec2 uv[5]; } point;
layout(location = 0) out vec4 result;

struct Surface { vec3 normal, to_eye, diffuse, specular; float roughness; };

vec3 unit(vec3 v) { return v * inversesqrt(max(dot(v, v), 1e-36)); }

// The normal of the side that we see. A mesh without normals is shaded flat.
vec3 smooth_normal() {
    vec3 facet = unit(cross(dFdyFine(point.position), dFdxFine(point.position)));
    return point.normal == vec3(0) ? facet : unit(gl_FrontFacing ? point.normal : -point.normal);
}

vec3 bumped(vec3 normal) {
    if ((material.present >> NORMAL & 1) == 0) return normal;
    vec2 uv = point.uv[NORMAL];
    vec3 bump = read_map(NORMAL, normal_map, uv).xyz;
    if (material.signed_normals == 0) bump = bump * 2 - 1;
    if (bump.z <= 0) bump.z = sqrt(max(1 - dot(bump.xy, bump.xy), 0));  // the map has two channels, or its blue is black
    bump.xy *= material.normal_scale;

    // Without tangents, find which way u and v run on this triangle. A normal map's y points against v.
    mat2 slope = mat2(dFdxFine(uv), dFdyFine(uv));
    mat2x3 along = mat2x3(dFdxFine(point.position), dFdyFine(point.position))
        * mat2(slope[1].y, -slope[0].y, -slope[1].x, slope[0].x) * sign(determinant(slope));
    float side = gl_FrontFacing ? 1 : -1;
    bool given = point.tangent.w != 0;
    vec3 right = given ? point.tangent.xyz : along[0];
    right = unit(right - normal * dot(right, normal));
    vec3 up = cross(normal * side, right);
    up *= given ? sign(point.tangent.w) : -sign(dot(up, along[1]));
    return unit(mat3(right * side, up * side, normal) * bump);
}

// Where the point falls in a shadow map, after a step along the normal that keeps it from shading itself.
vec3 in_shadow_map(mat4 to_clip, vec3 normal, float texels) {
    vec3 clip = (to_clip * vec4(point.position + normal * (2 * shadows.radius * texels), 1)).xyz;
    return vec3(clip.xy * 0.5 + 0.5, min(clip.z, 1));
}

float sun_visibility(vec3 normal) {
    float texel = 1.0 / textureSize(sun_shadow, 0).x, sum = 0;
    vec3 at = in_shadow_map(shadows.sun, normal, 2.5 * texel);
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++) sum += textureLod(sun_shadow, at + vec3(x, y, 0) * texel, 0);
    return sum / 9;
}

// See cube_projections in camera.py.
float lamp_visibility(vec3 normal, vec3 to_lamp) {
    if (lighting.lamp_color == vec3(0)) return 0;
    vec3 ray = (normal * 0.006 * length(to_lamp) - to_lamp) * vec3(1, 1, -1);
    return texture(lamp_shadow, vec4(ray, 1 - 1 / max(abs(ray.x), max(abs(ray.y), abs(ray.z)))));
}

// Ambient occlusion with no noise: how many of a few directions see the sky, each by its own small shadow map.
float sky_visibility(vec3 normal) {
    float texel = 1.0 / textureSize(sky_shadows, 0).x, seen = 0.4, total = 0.4;
    for (int i = 0; i < SKY_SHADOWS; i++) {
        mat4 to_clip = shadows.sky[i];
        float weight = max(-2 * shadows.radius * (to_clip * vec4(normal, 0)).z, 0);  // the cosine to that direction
        vec3 at = in_shadow_map(to_clip, normal, 1.5 * texel);
        seen += weight * texture(sky_shadows, vec4(at.xy, i, at.z));
        total += weight;
    }
    return seen / total;
}

// GGX with Smith's correlated visibility and Schlick's Fresnel term, as in the glTF specification.
vec3 reflected(Surface s, vec3 to_light) {
    vec3 halfway = unit(to_light + s.to_eye);
    float nl = max(dot(s.normal, to_light), 0), nv = max(dot(s.normal, s.to_eye), 1e-3);
    float nh = clamp(dot(s.normal, halfway), 0, 1), a2 = pow(s.roughness, 4);
    float spread = nh * nh * (a2 - 1) + 1;
    float visibility = 0.5 / (nl * sqrt(nv * nv * (1 - a2) + a2) + nv * sqrt(nl * nl * (1 - a2) + a2));
    vec3 fresnel = mix(s.specular, vec3(1), pow(clamp(1 - dot(s.to_eye, halfway), 1e-6, 1), 5));
    return nl / PI * mix(s.diffuse, vec3(a2 / (spread * spread) * visibility), fresnel);
}

// The sky's mips are blurred for rising roughness. The scale and bias are Karis's fit to the split sum.
vec3 reflected_sky(Surface s) {
    float last = textureQueryLevels(sky) - 1;
    vec4 r = s.roughness * vec4(-1, -0.0275, -0.572, 0.022) + vec4(1, 0.0425, 1.04, -0.04);
    vec2 fit = vec2(-1.04, 1.04) * (min(r.x * r.x, exp2(-9.28 * max(dot(s.normal, s.to_eye), 0))) * r.x + r.y) + r.zw;
    vec3 glossy = textureLod(sky, reflect(-s.to_eye, s.normal), s.roughness * last).rgb;
    return s.diffuse * textureLod(sky, s.normal, last).rgb + (s.specular * fit.x + fit.y) * glossy;
}

vec3 lit(vec3 color) {
    vec4 texel = read_map(SURFACE, surface_map, point.uv[SURFACE]);
    float roughness = material.roughness * texel.g, metallic = clamp(material.metallic * texel.b, 0, 1);
    vec3 diffuse = color * (1 - metallic), specular = mix(vec3(0.04), color, metallic);
    if (material.specular_glossiness != 0) {
        specular = clamp(material.specular * texel.rgb, 0, 1);
        diffuse = color * (1 - max(specular.r, max(specular.g, specular.b)));
        roughness = 1 - (1 - material.roughness) * texel.a;
    }
    float occlusion = mix(1, read_map(OCCLUSION, occlusion_map, point.uv[OCCLUSION]).r, material.occlusion_strength);
    vec3 normal = smooth_normal(), to_lamp = lighting.lamp_position - point.position;
    Surface s = Surface(bumped(normal), unit(camera.eye - point.position), diffuse, specular, clamp(roughness, 0.06, 1));

    float open = sky_visibility(normal);
    return lighting.sun_color * reflected(s, unit(lighting.sun_direction)) * sun_visibility(normal)
        + lighting.lamp_color * reflected(s, unit(to_lamp)) * lamp_visibility(normal, to_lamp) / (1 + dot(to_lamp, to_lamp))
        + lighting.sky_color * reflected_sky(s) * open * occlusion
        + material.emissive * read_map(EMISSIVE, emissive_map, point.uv[EMISSIVE]).rgb;
}

void main() {
    vec4 base = material.color * point.tint * read_map(COLOR, color_map, point.uv[COLOR]);
    vec3 color = material.unlit != 0 ? base.rgb : lit(base.rgb);
    if (material.cutoff > 0 && base.a < material.cutoff) discard;

    float opacity = material.blend != 0 ? clamp(base.a, 0, 1) : 1;
    float clarity = 1 - smoothstep(lighting.haze.x, lighting.haze.y, length(point.position.xz));
    result = vec4(clamp(color, 0, 32), 1) * opacity * clarity;
}
