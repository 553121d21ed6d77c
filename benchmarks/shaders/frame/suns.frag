#version 450
layout(binding = 0) uniform sampler2D albedo;
layout(binding = 1) uniform sampler2D normals;
layout(binding = 2) uniform sampler2D depth;
layout(binding = 3) uniform sampler2D occlusion;
layout(binding = 4) uniform sampler2D shadow0;
layout(binding = 5) uniform sampler2D shadow1;
layout(binding = 6) uniform Suns { mat4 sun0; mat4 sun1; vec3 direction; };
layout(location = 0) out vec4 result;

float lit(sampler2D shadow, mat4 sun, vec4 position) {
    ivec2 at = clamp(ivec2(64 * (sun * position).xy + 64), 0, 127);
    return float(texelFetch(shadow, at, 0).r > position.z - 0.01);
}

void main() {
    ivec2 at = ivec2(gl_FragCoord.xy);
    vec4 position = vec4(gl_FragCoord.xy, texelFetch(depth, at, 0).r, 1), normal = texelFetch(normals, at, 0);
    float direct = (dot(normal.xyz, direction) + normal.w) * (lit(shadow0, sun0, position) + lit(shadow1, sun1, position));
    result = texelFetch(albedo, at, 0) * (texelFetch(occlusion, at, 0).r + direct);
}
