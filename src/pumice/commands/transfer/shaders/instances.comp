#version 450
// Copies the first three rows of each transform into a TLAS's instances, and leaves the rest of them.
layout(local_size_x = 128) in;

layout(push_constant) uniform Push { uint first, stride; };  // in words
layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) writeonly buffer Target { uint target[]; };

void main() {
    for (uint index = gl_GlobalInvocationID.x; index < target.length() / 16; index += gl_NumWorkGroups.x * 128)
        for (uint word = 0; word < 12; word++)
            target[index * 16 + word] = source[first + index * stride + word];
}
