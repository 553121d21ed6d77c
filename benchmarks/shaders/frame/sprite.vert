#version 450
layout(location = 0) in vec3 position;
layout(std430, binding = 0) readonly buffer Particles { vec2 places[]; } particles;
layout(push_constant) uniform Sprite { vec4 tint; int index; float near; };
layout(location = 0) flat out vec4 color;

void main() {
    gl_Position = vec4((particles.places[index] + position.xy / 2) / 64 - 1, near, 1);
    color = tint;
}
