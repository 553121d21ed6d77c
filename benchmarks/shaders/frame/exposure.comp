#version 450
layout(local_size_x = 1) in;
layout(binding = 0) uniform sampler2D source;
layout(std430, binding = 1) buffer Exposure { float mean; } exposure;

void main() {
    float sum = 0;
    for (int i = 0; i < 64; i++) sum += texelFetch(source, ivec2(i % 8, i / 8), 0).g;
    exposure.mean = sum / 64;
}
