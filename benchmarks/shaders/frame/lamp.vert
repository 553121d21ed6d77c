#version 450
layout(location = 0) in vec3 position;
layout(push_constant) uniform Lamp { mat4 matrix; vec4 tint; };
layout(location = 0) flat out vec4 color;
layout(location = 1) out vec2 offset;

void main() {
    gl_Position = matrix * vec4(position, 1);
    color = tint;
    offset = position.xy / 4;
}
