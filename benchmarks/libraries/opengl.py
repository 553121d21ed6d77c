"""What moderngl and zengl share: the context, and the shaders in OpenGL's dialect."""

import re

import moderngl

from ..work import SHADERS

TEXTURE_BARRIER, IMAGE_BARRIER, STORAGE_BARRIER = 0x8, 0x20, 0x2000
TEXTURE_UPDATE_BARRIER, BUFFER_UPDATE_BARRIER, FRAMEBUFFER_BARRIER = 0x100, 0x200, 0x400


def open_context():
    return moderngl.create_context(standalone=True, backend="egl", require=450)


def glsl(name):
    """Push constants, and blocks with no instance name, become plain uniforms."""
    text = (SHADERS / name).read_text().replace("gl_VertexIndex", "gl_VertexID")
    text = re.sub(
        r"layout\(.*\) uniform \w+ \{(.*)\};", lambda block: re.sub(r" (.+?;)", r" uniform \1", block[1]), text
    )
    return text.replace("layout(push_constant) uniform", "uniform struct")
