#version 450
layout(binding = 0) uniform sampler2D source;
layout(std430, binding = 1) readonly buffer Exposure { float mean; } exposure;
layout(location = 0) out vec4 result;

void main() {
    vec3 light = texelFetch(source, ivec2(gl_FragCoord.xy), 0).rgb;
    result = vec4(light / (light + 2 * exposure.mean), 1);
}
