#version 450
// Copies many small ranges between two buffers. Sixteen threads share each range.
layout(local_size_x = 16, local_size_y = 8) in;

struct Range { uint source, target, words; };  // in words
layout(binding = 0) readonly buffer Ranges { Range ranges[]; };
layout(binding = 1) readonly buffer Source { uint source[]; };
layout(binding = 2) writeonly buffer Target { uint target[]; };

void main() {
    uint index = gl_WorkGroupID.x * 8 + gl_LocalInvocationID.y;
    if (index >= ranges.length()) return;
    Range range = ranges[index];
    for (uint word = gl_LocalInvocationID.x; word < range.words; word += 16)
        target[range.target + word] = source[range.source + word];
}
