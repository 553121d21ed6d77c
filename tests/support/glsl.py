"""Small shaders that many tests share."""


def compute(declarations, body, local_size=1):
    return f"#version 450\nlayout(local_size_x = {local_size}) in;\n{declarations}\nvoid main() {{ {body} }}"


def stage(declarations, body):
    return f"#version 450\n{declarations}\nvoid main() {{ {body} }}"


def fragment(declarations, color):
    return stage(f"layout(location = 0) out vec4 result;\n{declarations}", f"result = {color};")


FULL_SCREEN = stage("", "gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0.5, 1);")
"""Three vertices cover the target, at a depth of 0.5."""

ADD = compute(
    "layout(binding = 0) readonly buffer Source { uint words[]; } source;"
    "layout(binding = 1) writeonly buffer Target { uint words[]; } target;",
    "uint i = gl_GlobalInvocationID.x; target.words[i] = source.words[i] + 1;",
)
"""target = source + 1, a word for each group."""
