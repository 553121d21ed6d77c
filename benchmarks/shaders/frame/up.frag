#version 450
layout(binding = 0) uniform sampler2D source;
layout(push_constant) uniform Bloom { float weight; };
layout(location = 0) out vec4 result;

void main() { result = weight * texelFetch(source, ivec2(gl_FragCoord.xy) / 2, 0); }
