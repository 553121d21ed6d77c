#version 450
layout(location = 0) in vec2 position;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec4 color;
layout(location = 0) out vec2 at;
layout(location = 1) out vec4 tint;
layout(push_constant) uniform Draw { vec2 scale, shift; bool linear_picture, linear_target; };

void main() {
    gl_Position = vec4(position * scale + shift, 0, 1);
    at = uv;
    tint = color;
}
