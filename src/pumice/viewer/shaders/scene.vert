#version 450

layout(push_constant) uniform Object { mat4 to_world; } object;
layout(binding = 1) uniform Camera { mat4 to_clip; vec3 eye; } camera;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec4 tint;
layout(location = 4) in vec2 color_uv;
layout(location = 5) in vec2 surface_uv;
layout(location = 6) in vec2 normal_uv;
layout(location = 7) in vec2 occlusion_uv;
layout(location = 8) in vec2 emissive_uv;

layout(location = 0) out Point { vec3 position, normal; vec4 tangent, tint; vec2 uv[5]; } point;

invariant gl_Position;  // a blended shape is drawn twice, at equal depth

vec3 unit_or_zero(vec3 v) { return dot(v, v) > 0 ? normalize(v) : v; }

void main() {
    mat3 m = mat3(object.to_world);
    m /= max(length(m[0]) + length(m[1]) + length(m[2]), 1e-18);
    float mirror = determinant(m) < 0 ? -1 : 1;
    mat3 cofactors = mat3(cross(m[1], m[2]), cross(m[2], m[0]), cross(m[0], m[1]));

    point.position = (object.to_world * vec4(position, 1)).xyz;
    point.normal = unit_or_zero(cofactors * normal * mirror);
    point.tangent = vec4(unit_or_zero(m * tangent.xyz), tangent.w * mirror);
    point.tint = tint;
    point.uv = vec2[](color_uv, surface_uv, normal_uv, occlusion_uv, emissive_uv);
    gl_Position = camera.to_clip * vec4(point.position, 1);
    gl_PointSize = 3;
}
