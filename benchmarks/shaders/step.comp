#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, r32f) uniform image2D source;
layout(binding = 1, r32f) uniform image2D target;
layout(push_constant) uniform Step { float dt; float keep; };

void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    imageStore(target, at, imageLoad(source, at) * keep + dt);
}
