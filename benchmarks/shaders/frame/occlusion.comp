#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D depth;
layout(binding = 1, r32f) uniform writeonly image2D target;
layout(push_constant) uniform Settings { float strength; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    float rise = texelFetch(depth, at, 0).r - texelFetch(depth, max(at - 1, 0), 0).r;
    imageStore(target, at, vec4(1 - strength * max(rise, 0)));
}
