#version 450
// A triangle over one pixel of a 128 x 128 target, placed by a matrix.
layout(binding = 0) uniform Item { mat4 model; vec4 tint; float gain; };
layout(location = 0) flat out vec4 color;

void main() {
    vec4 corner = model * vec4(1.5 * vec2(gl_VertexIndex == 1, gl_VertexIndex == 2), 0, 1);
    gl_Position = vec4(corner.xy / 64 - 1, 0, 1);
    color = tint * gain;
}
