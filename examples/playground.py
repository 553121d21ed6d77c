"""A shader playground: edit the file, save it, and the next frame shows it. A typo is logged, and the old code goes on.

    python playground.py [FILE.frag] [--window]

The file is playground.frag by default, and is written if it doesn't exist. Without --window, one frame is saved.
"""

import sys
from pathlib import Path

import pumice

VERTEX = """#version 450
void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }
"""
START = """#version 450
uniform Inputs { vec2 size; vec2 mouse; float time; } inputs;
layout(location = 0) out vec4 color;

void main() {
    vec2 p = (2 * gl_FragCoord.xy - inputs.size) / inputs.size.y;
    float rings = 0.5 + 0.5 * cos(24 * length(p) - 3 * inputs.time);
    color = vec4(rings * (0.5 + 0.5 * cos(atan(p.y, p.x) + vec3(0, 2, 4))), 1);
}
"""

path = Path(next((argument for argument in sys.argv[1:] if argument != "--window"), "playground.frag"))
if not path.exists():
    path.write_text(START)

with pumice.Device() as gpu:
    window = pumice.Window(gpu, (640, 360), path.name) if "--window" in sys.argv else None
    picture = gpu.image((640, 360), "r8g8b8a8_srgb")
    pipeline = gpu.graphics(VERTEX, path, reload=True)
    for frame in gpu.frames(window, count=None if window else 1):
        target = frame.image if window else picture
        with frame.commands() as cmd, cmd.render(target) as p:
            p.uniforms(inputs={"size": target.size, "mouse": window.mouse if window else (0, 0), "time": frame.time})
            p.draw(pipeline, 3)
    if not window:
        picture.save("playground.png")
