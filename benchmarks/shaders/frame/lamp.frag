#version 450
layout(binding = 0) uniform sampler2D albedo;
layout(location = 0) flat in vec4 color;
layout(location = 1) in vec2 offset;
layout(location = 0) out vec4 result;

void main() { result = color * texelFetch(albedo, ivec2(gl_FragCoord.xy), 0) * max(1 - length(offset), 0); }
