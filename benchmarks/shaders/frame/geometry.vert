#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(binding = 1) uniform Camera { mat4 view; mat4 projection; };
layout(push_constant) uniform Item { mat4 model; vec4 tint; float gloss; };
layout(location = 0) flat out vec4 color;
layout(location = 1) out vec4 surface;

void main() {
    gl_Position = projection * view * model * vec4(position, 1);
    color = tint;
    surface = vec4(mat3(model) * normal, gloss);
}
