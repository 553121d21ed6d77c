#version 450
// push.vert with an attribute for each instance.
layout(location = 0) in uvec4 data;
layout(location = 0) flat out vec4 color;

void main() {
    vec2 corner = vec2(data.xy) + 1.5 * vec2(gl_VertexIndex == 1, gl_VertexIndex == 2);
    gl_Position = vec4(corner / 64 - 1, 0, 1);
    color = unpackUnorm4x8(data.z);
}
