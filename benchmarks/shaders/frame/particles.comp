#version 450
layout(local_size_x = 16) in;
layout(std430, binding = 0) buffer Particles { vec2 places[]; } particles;
layout(push_constant) uniform Clock { int tick; };

void main() {
    int i = int(gl_GlobalInvocationID.x);
    particles.places[i] = vec2(8 + 7 * i, 8 + (11 * i + tick) % 112);
}
