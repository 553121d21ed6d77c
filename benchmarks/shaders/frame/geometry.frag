#version 450
layout(binding = 0) uniform sampler2D picture;
layout(location = 0) flat in vec4 color;
layout(location = 1) in vec4 surface;
layout(location = 0) out vec4 albedo;
layout(location = 1) out vec4 normal;

void main() {
    albedo = color * texture(picture, vec2(0.5));
    normal = surface;
}
