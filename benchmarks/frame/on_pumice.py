"""The frame on Pumice, with dicts of numpy matrices, and `bind` and `view` in the loop."""

from contextlib import nullcontext
from types import SimpleNamespace

from ..work import SHADERS, SIDE
from . import scene as s


class Renderer:
    def __init__(self, gpu, scene: s.Scene):
        def graphics(*names, **options):
            return gpu.graphics(*(SHADERS / f"{name}.spv" for name in names), **options)

        self.gpu, self.scene, size = gpu, scene, (SIDE, SIDE)
        self.move, self.occlude, self.shrink, self.expose = (
            gpu.compute(SHADERS / f"frame/{name}.comp.spv") for name in ("particles", "occlusion", "down", "exposure")
        )
        self.shadow = graphics("frame/shadow.vert")
        self.geometry = graphics("frame/geometry.vert", "frame/geometry.frag")
        self.suns = graphics("screen.vert", "frame/suns.frag")
        self.lamp = graphics("frame/lamp.vert", "frame/lamp.frag", blend="add")
        self.sprite = graphics("frame/sprite.vert", "flat.frag", blend="add", depth_write=False)
        self.spread = graphics("screen.vert", "frame/up.frag", blend="add")
        self.tonemap = graphics("screen.vert", "frame/tonemap.frag")
        self.meshes, self.indices = [gpu.buffer(mesh) for mesh in scene.meshes], gpu.buffer(s.INDICES)
        self.pictures = [gpu.image(picture) for picture in scene.pictures]
        self.particles, self.exposure = gpu.buffer((16, 2), dtype="f4"), gpu.buffer((1,), dtype="f4")
        self.shadows, self.depth = gpu.image(size, "d32_sfloat", layers=2), gpu.image(size, "d32_sfloat")
        self.albedo, self.normals = gpu.image(size, "r8g8b8a8_unorm"), gpu.image(size, "r16g16b16a16_sfloat")
        self.light = gpu.image(size, "r16g16b16a16_sfloat", mips=s.BLOOM_MIPS + 1)
        self.occlusion, self.target = gpu.image(size, "r32_sfloat"), gpu.image(size, "r8g8b8a8_unorm")

    def draw(self):
        models = self.scene.advance()
        camera = s.PROJECTION @ s.VIEW
        suns = [camera @ s.shear(*slant) for slant in s.SLANTS]
        with self.gpu.commands() as cmd:
            cmd.dispatch(self.move.bind(particles=self.particles), threads=16, push={"tick": self.scene.tick})
            self.draw_things(cmd, models, suns)
            self.draw_light(cmd, camera, suns)
            self.draw_bloom(cmd)

    def draw_things(self, cmd, models, suns):
        things = list(zip(self.scene.things, models, strict=True))
        for layer, sun in enumerate(suns):
            with cmd.render(depth=self.shadows.view(layer=layer), clear_depth=1) as p:
                for thing, model in things:
                    mesh = self.meshes[thing.mesh]
                    p.draw(self.shadow, 6, vertices=mesh, indices=self.indices, push={"matrix": sun @ model})
        with cmd.render([self.albedo, self.normals], self.depth, clear=s.GROUND, clear_depth=1) as p:
            p.uniforms(Camera={"view": s.VIEW, "projection": s.PROJECTION})
            for thing, model in things:
                p.draw(
                    self.geometry.bind(picture=self.pictures[thing.material]),
                    6,
                    vertices=self.meshes[thing.mesh],
                    indices=self.indices,
                    push={"model": model, "tint": thing.tint, "gloss": thing.gloss},
                )

    def draw_light(self, cmd, camera, suns):
        nearest, quad = self.gpu.sampler("nearest"), self.meshes[0]
        occlude = self.occlude.bind(depth=(self.depth, nearest), target=self.occlusion)
        cmd.dispatch(occlude, threads=(SIDE, SIDE), push={"strength": s.OCCLUSION})
        with cmd.render(self.light.view(mip=0), clear=0) as p:
            p.uniforms(Suns={"sun0": suns[0], "sun1": suns[1], "direction": s.DIRECTION})
            surfaces = self.suns.bind(
                albedo=self.albedo,
                normals=self.normals,
                depth=(self.depth, nearest),
                occlusion=(self.occlusion, nearest),
                shadow0=(self.shadows.view(layer=0), nearest),
                shadow1=(self.shadows.view(layer=1), nearest),
            )
            p.draw(surfaces, 3)
            for lamp in self.scene.lamps:
                push = {"matrix": camera @ s.translation(*lamp.place) @ s.LAMP_SCALE, "tint": lamp.tint}
                p.draw(self.lamp.bind(albedo=self.albedo), 6, vertices=quad, indices=self.indices, push=push)
        with cmd.render(self.light.view(mip=0), self.depth) as p:
            for index, tint in enumerate(self.scene.sprites):
                sprite = self.sprite.bind(particles=self.particles)
                p.draw(sprite, 6, vertices=quad, indices=self.indices, push={"tint": tint, "index": index, "near": 0.0})

    def draw_bloom(self, cmd):
        light = self.light
        for mip in range(1, s.BLOOM_MIPS + 1):
            shrink = self.shrink.bind(source=light.view(mip=mip - 1), target=light.view(mip=mip))
            cmd.dispatch(shrink, threads=(SIDE >> mip, SIDE >> mip))
        cmd.dispatch(self.expose.bind(source=light.view(mip=s.BLOOM_MIPS), exposure=self.exposure), 1)
        for mip in reversed(range(s.BLOOM_MIPS)):
            with cmd.render(light.view(mip=mip)) as p:
                p.draw(self.spread.bind(source=light.view(mip=mip + 1)), 3, push={"weight": s.BLOOM_WEIGHT})
        with cmd.render(self.target) as p:
            p.draw(self.tonemap.bind(source=light.view(mip=0), exposure=self.exposure), 3)


def idle_device():
    """Stands in for a device, and does nothing, so that the renderer's own Python can be timed."""
    nothing = "".format  # takes any arguments, and being compiled, adds little time of its own
    thing = SimpleNamespace(**dict.fromkeys(["bind", "view", "sampler", "dispatch", "uniforms", "draw"], nothing))
    thing.commands = thing.render = lambda *_, **__: nullcontext(thing)
    thing.graphics = thing.compute = thing.buffer = thing.image = lambda *_, **__: thing
    return thing
