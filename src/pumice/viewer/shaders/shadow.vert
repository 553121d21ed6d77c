#version 450

layout(push_constant) uniform Object { mat4 to_world; } object;
layout(binding = 1) uniform Light { mat4 to_clip; } light;

layout(location = 0) in vec3 position;
layout(location = 1) in vec4 tint;
layout(location = 2) in vec2 color_uv;

layout(location = 0) out vec3 uv_and_alpha;

void main() {
    uv_and_alpha = vec3(color_uv, tint.a);
    gl_Position = light.to_clip * (object.to_world * vec4(position, 1));
}
