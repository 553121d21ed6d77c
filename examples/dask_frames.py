"""Renders a batch of frames with Dask, one device to a worker, and saves them as a strip.

It starts a local cluster, or joins the scheduler whose address it is given. Needs: pip install "dask[distributed]"
"""

import sys

import numpy as np
from dask.distributed import Client, WorkerPlugin, get_worker

import pumice

HAND = """#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0, rgba8) uniform writeonly image2D picture;
layout(push_constant) uniform Clock { float turn; };
void main() {
    vec2 p = (gl_GlobalInvocationID.xy + 0.5) / imageSize(picture) * 2 - 1;
    float behind = fract(turn - atan(p.x, -p.y) / 6.2831853), ring = 1 - smoothstep(0.18, 0.2, abs(length(p) - 0.7));
    imageStore(picture, ivec2(gl_GlobalInvocationID), vec4(ring * pow(vec3(1 - behind), vec3(6, 2, 1)), 1));
}
"""


class Renderer(WorkerPlugin):
    """A device can't be pickled or forked, so each worker makes its own."""

    name = "renderer"

    def setup(self, worker):
        # Local workers are numbered, and share out the GPUs. Give a remote one its GPU with PUMICE_ADAPTER.
        gpus = [adapter for adapter in pumice.adapters() if adapter.kind == "discrete"]
        self.gpu = pumice.Device(gpus[worker.name % len(gpus)] if gpus and isinstance(worker.name, int) else None)
        self.hand = self.gpu.compute(HAND)

    def render(self, turn):
        picture = self.gpu.image((128, 128), "r8g8b8a8_unorm")
        with self.gpu.commands() as cmd:
            cmd.dispatch(self.hand.bind(picture=picture), threads=picture.size, push={"turn": turn})
        return picture.read()


def render(turn):
    return get_worker().plugins[Renderer.name].render(turn)


if __name__ == "__main__":
    with Client(sys.argv[1]) if sys.argv[1:] else Client(n_workers=2, dashboard_address=None) as client:
        client.register_plugin(Renderer())
        frames = client.gather(client.map(render, np.arange(8) / 8))
    with pumice.Device() as gpu:
        gpu.image(np.hstack(frames)).save("dask_frames.png")
