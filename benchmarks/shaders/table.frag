#version 450
#extension GL_EXT_nonuniform_qualifier : require
// The colour that comes in is one more than the index of a texture.
layout(binding = 0) uniform sampler2D textures[];
layout(location = 0) flat in vec4 color;
layout(location = 0) out vec4 result;

void main() { result = texelFetch(textures[packUnorm4x8(color) - 1], ivec2(0), 0); }
