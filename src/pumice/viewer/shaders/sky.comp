#version 450
// One mip of the lighting cube map: a photographer's studio, blurred as a surface of that roughness reflects it.

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba16f) uniform writeonly image2DArray faces;
layout(push_constant) uniform Push { float roughness; };

float soft_box(vec3 direction, vec3 centre, float cosine) {
    return smoothstep(cosine - 0.04, cosine + 0.02, dot(direction, normalize(centre)));
}

vec3 studio(vec3 d) {
    return mix(vec3(0.22, 0.21, 0.2), vec3(0.55, 0.57, 0.62), smoothstep(-0.3, 0.5, d.y))
        + vec3(2.4, 2.3, 2.2) * soft_box(d, vec3(-0.5, 0.7, 0.6), 0.94)
        + vec3(1.3, 1.4, 1.6) * soft_box(d, vec3(0.9, 0.25, 0.5), 0.95)
        + vec3(1.8) * soft_box(d, vec3(0.1, 0.6, -0.8), 0.95);
}

void main() {
    ivec3 texel = ivec3(gl_GlobalInvocationID);
    ivec2 size = imageSize(faces).xy;
    if (any(greaterThanEqual(texel.xy, size))) return;

    vec2 p = (texel.xy + 0.5) / size * 2 - 1;
    vec3 sides[] = {{1, -p.y, -p.x}, {-1, -p.y, p.x}, {p.x, 1, p.y}, {p.x, -1, -p.y}, {p.x, -p.y, 1}, {-p.x, -p.y, -1}};
    vec3 normal = normalize(sides[texel.z]), tangent = normalize(vec3(normal.z, 0, -normal.x));
    mat3 around = mat3(tangent, cross(normal, tangent), normal);

    // GGX half vectors on a golden spiral.
    int count = 1 + int(roughness * 400);
    vec4 sum = vec4(0);
    for (int i = 0; i < count; i++) {
        float share = (i + 0.5) / count, turn = 6.2831853 * (fract(i * 0.618034) - 0.5);
        float cosine2 = min((1 - share) / (1 - share + share * roughness * roughness * roughness * roughness), 1);
        vec3 halfway = around * vec3(sqrt(1 - cosine2) * vec2(cos(turn), sin(turn)), sqrt(cosine2));
        vec3 direction = reflect(-normal, halfway);
        sum += vec4(studio(direction), 1) * max(dot(normal, direction), 0);
    }
    imageStore(faces, texel, sum / sum.a);
}
