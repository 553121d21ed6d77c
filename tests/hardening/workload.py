"""A small frame that crosses every part of the library, with a result that is known exactly."""

import numpy as np

from support import glsl

_SHADE = glsl.fragment(
    "layout(binding = 0) uniform sampler2D photo; layout(binding = 1) uniform Tint { float gain; } tint;",
    "textureLod(photo, vec2(0.5), 1) * tint.gain",
)
_PLACE = glsl.stage("layout(location = 0) in vec2 place;", "gl_Position = vec4(place, 0.5, 1);")


class Workload:
    def __init__(self, gpu):
        self.gpu, self.add, self.shade = gpu, gpu.compute(glsl.ADD), gpu.graphics(_PLACE, _SHADE)
        self.corners = gpu.buffer(np.array([[-1, -1], [3, -1], [-1, 3]], "f4"))
        self.target, self.depth = gpu.image((4, 4)), gpu.image((4, 4), "d32_sfloat")

    def run(self, grey=100):
        """A buffer of 16 words, each the RGBA of that grey plus one. It doesn't wait."""
        gpu = self.gpu
        photo = gpu.image(np.full((4, 4, 4), grey, np.uint8), mips=True)
        pixels, result = gpu.buffer(64), gpu.buffer((16,), dtype="u4")
        with gpu.commands() as cmd, cmd.timer():
            with cmd.render(self.target, self.depth, clear_depth=1) as p:
                p.uniforms(tint=1.0)
                p.draw(self.shade.bind(photo=photo), 3, vertices=self.corners)
            cmd.copy(self.target, pixels)
        with gpu.commands("compute") as cmd:
            cmd.dispatch(self.add.bind(source=pixels, target=result), 16)
        return result

    def check(self, grey=100):
        assert (self.run(grey).read() == grey * 0x01010101 + 1).all()
