#version 450
layout(local_size_x = 64) in;
layout(std430, binding = 0) readonly buffer Source { uint words[]; } source;
layout(std430, binding = 1) writeonly buffer Target { uint words[]; } target;

// A few microseconds of work on a sliver of the GPU, so that independent dispatches can overlap.
void main() {
    uint x = source.words[gl_GlobalInvocationID.x] + 1u;
    for (int i = 0; i < 1000; i++) x = (x ^ x >> 15) * 2654435761u;
    target.words[gl_GlobalInvocationID.x] = x;
}
