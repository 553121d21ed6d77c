"""The frame on moderngl, with plain uniforms. It can't draw to a mip or a layer, so each is a texture of its own."""

import moderngl
import numpy as np

from ..libraries.opengl import FRAMEBUFFER_BARRIER, STORAGE_BARRIER, TEXTURE_BARRIER, glsl
from ..work import SIDE
from . import scene as s

PROJECTION = s.translation(0, 0, -1) @ np.diag(np.float32([1, 1, 2, 1])) @ s.PROJECTION  # depth runs from -1 to 1


class Renderer:
    def __init__(self, gl, scene: s.Scene):
        def texture(channels, dtype, mip=0):
            return gl.texture((SIDE >> mip, SIDE >> mip), channels, dtype=dtype)

        def depth_texture():
            made = gl.depth_texture((SIDE, SIDE))
            made.compare_func = ""
            return made

        def meshes(program, layout="3f 12x", *more):
            return [
                gl.vertex_array(program, [(buffer, layout, "position", *more)], indices, 2, mode=moderngl.TRIANGLES)
                for buffer in buffers
            ]

        def screen(name):
            return gl.vertex_array(gl.program(glsl("screen.vert"), glsl(f"frame/{name}.frag")), [])

        self.gl, self.scene = gl, scene
        buffers, indices = [gl.buffer(mesh.tobytes()) for mesh in scene.meshes], gl.buffer(s.INDICES)
        self.move, self.occlude, self.shrink, self.expose = (
            gl.compute_shader(glsl(f"frame/{name}.comp")) for name in ("particles", "occlusion", "down", "exposure")
        )
        self.shadow = gl.program(glsl("frame/shadow.vert"))
        self.geometry = gl.program(glsl("frame/geometry.vert"), glsl("frame/geometry.frag"))
        self.shadow_meshes, self.meshes = meshes(self.shadow), meshes(self.geometry, "3f 3f", "normal")
        self.lamp = meshes(gl.program(glsl("frame/lamp.vert"), glsl("frame/lamp.frag")))[0]
        self.sprite = meshes(gl.program(glsl("frame/sprite.vert"), glsl("flat.frag")))[0]
        self.suns, self.spread, self.tonemap = map(screen, ("suns", "up", "tonemap"))
        self.pictures = [gl.texture(picture.shape[:2], 4, picture) for picture in scene.pictures]
        self.particles, self.exposure = gl.buffer(reserve=16 * 8), gl.buffer(reserve=4)
        self.depth, *self.shadows = (depth_texture() for _ in range(3))
        self.albedo, self.normals, self.occlusion = texture(4, "f1"), texture(4, "f2"), texture(1, "f4")
        self.light = [texture(4, "f2", mip) for mip in range(s.BLOOM_MIPS + 1)]
        self.shadow_targets = [gl.framebuffer(depth_attachment=shadow) for shadow in self.shadows]
        self.surfaces = gl.framebuffer([self.albedo, self.normals], self.depth)
        self.light_targets = [gl.framebuffer([mip]) for mip in self.light]
        self.forward, self.target = gl.framebuffer(self.light[:1], self.depth), gl.simple_framebuffer((SIDE, SIDE))
        self.forward.depth_mask = False
        self.sprite.program["near"] = -1.0
        gl.blend_func = moderngl.ADDITIVE_BLENDING

    def draw(self):
        models = self.scene.advance()
        camera = PROJECTION @ s.VIEW
        suns = [camera @ s.shear(*slant) for slant in s.SLANTS]
        self.particles.bind_to_storage_buffer(0)
        self.move["tick"] = self.scene.tick
        self.move.run()
        self.draw_things(models, suns)
        self.draw_light(camera, suns)
        self.draw_bloom()

    def draw_things(self, models, suns):
        things = list(zip(self.scene.things, models, strict=True))
        self.gl.enable_only(moderngl.DEPTH_TEST)
        matrix = self.shadow["matrix"]
        for target, sun in zip(self.shadow_targets, suns, strict=True):
            target.use()
            target.clear()
            for thing, model in things:
                matrix.write((sun @ model).T.tobytes())
                self.shadow_meshes[thing.mesh].render()
        self.surfaces.use()
        self.surfaces.clear(*s.GROUND)
        self.geometry["view"].write(s.VIEW.T.tobytes())
        self.geometry["projection"].write(PROJECTION.T.tobytes())
        matrix, tint, gloss = (self.geometry[name] for name in ("model", "tint", "gloss"))
        for thing, model in things:
            self.pictures[thing.material].use()
            matrix.write(model.T.tobytes())
            tint.value, gloss.value = thing.tint, thing.gloss
            self.meshes[thing.mesh].render()

    def draw_light(self, camera, suns):
        gl = self.gl
        self.depth.use()
        self.occlusion.bind_to_image(1, read=False)
        self.occlude["strength"] = s.OCCLUSION
        self.occlude.run(SIDE // 8, SIDE // 8)
        gl.memory_barrier(TEXTURE_BARRIER | STORAGE_BARRIER)
        gl.enable_only(moderngl.NOTHING)
        self.light_targets[0].use()
        for unit, texture in enumerate([self.albedo, self.normals, self.depth, self.occlusion, *self.shadows]):
            texture.use(unit)
        self.suns.program["sun0"].write(suns[0].T.tobytes())
        self.suns.program["sun1"].write(suns[1].T.tobytes())
        self.suns.program["direction"] = s.DIRECTION
        self.suns.render(vertices=3)
        gl.enable_only(moderngl.BLEND)
        matrix, tint = self.lamp.program["matrix"], self.lamp.program["tint"]
        for lamp in self.scene.lamps:
            matrix.write((camera @ s.translation(*lamp.place) @ s.LAMP_SCALE).T.tobytes())
            tint.value = lamp.tint
            self.lamp.render()
        gl.enable_only(moderngl.BLEND | moderngl.DEPTH_TEST)
        self.forward.use()
        tint, index = self.sprite.program["tint"], self.sprite.program["index"]
        for each in enumerate(self.scene.sprites):
            index.value, tint.value = each
            self.sprite.render()

    def draw_bloom(self):
        gl, light = self.gl, self.light
        for mip in range(1, s.BLOOM_MIPS + 1):
            light[mip - 1].use()
            light[mip].bind_to_image(1, read=False)
            self.shrink.run(SIDE >> mip + 3, SIDE >> mip + 3)
            gl.memory_barrier(TEXTURE_BARRIER)
        light[-1].use()
        self.exposure.bind_to_storage_buffer(1)
        self.expose.run()
        gl.memory_barrier(STORAGE_BARRIER | FRAMEBUFFER_BARRIER)
        gl.enable_only(moderngl.BLEND)
        self.spread.program["weight"] = s.BLOOM_WEIGHT
        for mip in reversed(range(s.BLOOM_MIPS)):
            self.light_targets[mip].use()
            light[mip + 1].use()
            self.spread.render(vertices=3)
        gl.enable_only(moderngl.NOTHING)
        self.target.use()
        light[0].use()
        self.tonemap.render(vertices=3)
