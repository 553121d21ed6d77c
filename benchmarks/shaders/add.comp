#version 450
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Source { uint words[]; } source;
layout(std430, binding = 1) writeonly buffer Target { uint words[]; } target;

void main() { target.words[gl_GlobalInvocationID.x] = source.words[gl_GlobalInvocationID.x] + 1u; }
