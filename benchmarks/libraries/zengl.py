"""zengl, on the context that moderngl opens. It has no compute shaders. As with moderngl, there is no submit."""

import struct
from types import SimpleNamespace

import zengl

from ..timing import Way
from ..work import SIDE
from .opengl import glsl, open_context

ADD = {"enable": True, "src_color": "one", "dst_color": "one"}


def sampled(name, image):
    return {"layout": [{"name": name, "binding": 0}], "resources": [{"type": "sampler", "binding": 0, "image": image}]}


class Library:
    def __init__(self):
        self.opened = open_context()
        zengl.init(SimpleNamespace(load_opengl_function=self.opened.mglo._context.load))
        self.gl = zengl.context()
        self.name, self.wait = self.gl.info["renderer"], self.opened.finish

    def image(self, picture, **options):
        return self.gl.image(picture.shape[1::-1], "rgba8unorm", picture, **options)

    def triangle(self, target, vertex, fragment="flat.frag", **options):
        shaders = {"vertex_shader": glsl(vertex), "fragment_shader": glsl(fragment)}
        return self.gl.pipeline(**shaders, framebuffer=[target], vertex_count=3, **options)

    def in_frame(self, name, record, target, clear=True):
        def run():
            self.gl.new_frame(clear=False)
            if clear:
                target.clear()
            record()
            self.gl.end_frame()

        return Way(name, run, lambda _: target.read())

    def dict_draws(self, job):
        target = self.gl.image((SIDE, SIDE))
        triangle = self.triangle(target, "object_push.vert", uniforms={"model": [0] * 16, "tint": [0] * 4, "gain": 0})

        def record():
            for model, tint in job.objects:
                triangle.uniforms["model"][:] = model.T.tobytes()
                triangle.uniforms["tint"][:] = struct.pack("4f", *tint)
                triangle.uniforms["gain"][:] = struct.pack("f", 1.0)
                triangle.render()

        yield self.in_frame("plain uniforms", record, target)

    dict_uniforms = dict_draws  # plain uniforms are its everyday way, and the faster

    def passes(self, job):
        pairs = job.build(self.image)
        renders = [self.triangle(b, "screen.vert", "brighten.frag", **sampled("source", a)).render for a, b in pairs]
        yield self.in_frame("prebuilt pipelines", lambda: [render() for render in renders], pairs[-1][1], clear=False)

    def blits(self, job):
        atlas, blits, size = self.image(job.blank), job.build(self.image), (job.tile, job.tile)

        def record():
            for image, place in blits:
                image.blit(atlas, place, size, filter=True)

        yield self.in_frame("blit", record, atlas, clear=False)

    def image_copies(self, job):
        source, atlas, size = self.image(job.source), self.image(job.blank), (job.tile, job.tile)

        def record():
            for start, to in job.moves:
                source.blit(atlas, to, size, start + size)

        yield self.in_frame("blit", record, atlas, clear=False)

    def tile_writes(self, job):
        atlas, tiles, size = self.image(job.blank), list(zip(job.places, job.tiles, strict=True)), (job.tile, job.tile)
        yield Way("write", lambda: [atlas.write(tile, size, place) for place, tile in tiles], lambda _: atlas.read())

    def small_images(self, job):
        gl, size = self.gl, job.tiles.shape[1:3]

        def run():
            *dropped, last = [gl.image(size, "rgba8unorm", tile) for tile in job.arrays]
            for image in dropped:
                gl.release(image)
            return last

        yield Way("image, release", run, lambda image: image.read(), release=gl.release)

    def rgb_image(self, job):
        yield Way("padded", lambda: self.image(job.padded()), lambda image: image.read(), release=self.gl.release)

    def texel_reads(self, job):
        image = self.image(job.picture)
        yield Way("read", lambda: [image.read((1, 1), place) for place in job.places], list)

    def draws(self, job):
        target = self.gl.image((SIDE, SIDE))
        triangle = self.triangle(target, "push.vert", uniforms={"item.data": [0] * 4})
        data, draw, items = triangle.uniforms["item.data"], triangle.render, job.packed

        def record():
            for item in items:
                data[:] = item
                draw()

        yield self.in_frame("plain uniform", record, target)

    def uniform_draws(self, job):
        target, buffer = self.gl.image((SIDE, SIDE)), self.gl.buffer(size=job.padded.nbytes, uniform=True)
        layout, block = [{"name": "Item", "binding": 0}], {"type": "uniform_buffer", "binding": 0, "buffer": buffer}
        first = self.triangle(target, "uniform.vert", layout=layout, resources=[block | {"size": 16}])
        draws = [
            self.gl.pipeline(template=first, resources=[block | {"offset": offset, "size": 16}]).render
            for offset in range(0, buffer.size, 256)
        ]

        def record():
            buffer.write(job.padded)
            for draw in draws:
                draw()

        yield self.in_frame("one write, then a pipeline for each range", record, target)

    def instances(self, job):
        target, buffer = self.gl.image((SIDE, SIDE)), self.gl.buffer(size=job.items.nbytes)
        attributes = zengl.bind(buffer, "4u /i", 0)
        draw = self.triangle(target, "instance.vert", vertex_buffers=attributes, instance_count=job.count).render
        yield self.in_frame("write, instances", lambda: (buffer.write(job.items), draw()), target)

    def mesh_draws(self, job):
        gl, target = self.gl, self.gl.image((SIDE, SIDE))
        meshes = [zengl.bind(gl.buffer(mesh), "2f", 0) for mesh in job.meshes]
        pictures = [sampled("picture", self.image(picture)) for picture in job.pictures]
        first = self.triangle(target, "mesh.vert", "textured.frag", vertex_buffers=meshes[0], blend=ADD, **pictures[0])
        draws = [
            gl.pipeline(template=first, vertex_buffers=mesh, resources=picture["resources"]).render
            for mesh, picture in job.pairs(meshes, pictures)
        ]

        def record():
            for draw in draws:
                draw()

        yield self.in_frame("a pipeline for each draw", record, target)

    def copies(self, job):
        source, target = self.gl.buffer(job.data), self.gl.buffer(0 * job.data)
        pairs = [(source.view(64, start), to) for start, to in job.offsets]
        yield Way("write(view)", lambda: [target.write(cell, to) for cell, to in pairs], lambda _: target.read())

    def textures(self, job):
        def load(picture):
            image = self.image(picture, levels=job.mips)
            image.mipmaps()
            return image

        yield Way(
            "image, mipmaps",
            lambda: list(map(load, job.pictures)),
            lambda images: lambda index, mip: images[index].face(0, mip).read(),
            release=lambda images: list(map(self.gl.release, images)),
        )

    def upload(self, job):
        buffer = self.gl.buffer(size=job.count)
        yield Way("write", lambda: buffer.write(job.data), lambda _: buffer.read())
        self.gl.release(buffer)

    def readback(self, job):
        buffer, out = self.gl.buffer(job.data), job.out
        yield Way("read(into=)", lambda: buffer.read(into=out), lambda _: out)
        self.gl.release(buffer)

    def buffers(self, job):
        make, release, size = self.gl.buffer, self.gl.release, job.size

        def result(_):
            buffer = make(size=size)
            buffer.write(job.data)
            return buffer.read()

        yield Way("buffer, release", lambda: list(map(release, [make(size=size) for _ in range(job.count)])), result)
