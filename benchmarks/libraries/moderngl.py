"""moderngl on EGL. OpenGL has no submit, so host time is the calls alone, and a driver may put work off."""

from functools import partial

import moderngl

from ..frame.on_moderngl import Renderer
from ..timing import Way
from ..work import SIDE
from .opengl import BUFFER_UPDATE_BARRIER, IMAGE_BARRIER, STORAGE_BARRIER, TEXTURE_UPDATE_BARRIER, glsl, open_context


def release(objects):
    for each in objects:
        each.release()


class Library:
    def __init__(self):
        self.gl = open_context()
        self.name, self.wait = self.gl.info["GL_RENDERER"], self.gl.finish

    def triangle(self, program, *content):
        array = self.gl.vertex_array(program, content)
        array.vertices = 3
        return array

    def in_pass(self, name, record, flags=moderngl.NOTHING):
        target = self.gl.simple_framebuffer((SIDE, SIDE))
        self.gl.blend_func = moderngl.ADDITIVE_BLENDING

        def run():
            target.use()
            target.clear()
            self.gl.enable_only(flags)
            record()

        return Way(name, run, lambda _: target.read(components=4))

    def texture(self, picture):
        return self.gl.texture(picture.shape[1::-1], 4, picture)

    def frame(self, job):
        renderer = Renderer(self.gl, job)
        yield Way("plain uniforms", renderer.draw, lambda _: renderer.target.read(components=4))

    def dict_draws(self, job):
        program = self.gl.program(glsl("object_push.vert"), glsl("flat.frag"))
        triangle, (matrix, color, gain) = self.triangle(program), (program[name] for name in ("model", "tint", "gain"))

        def record():
            for model, tint in job.objects:
                matrix.write(model.T.tobytes())
                color.value, gain.value = tint, 1.0
                triangle.render()

        yield self.in_pass("plain uniforms", record)

    dict_uniforms = dict_draws  # plain uniforms are its everyday way, and the faster

    def bind_dispatches(self, job):
        gl, step = self.gl, self.gl.compute_shader(glsl("step.comp"))
        images = [gl.texture(job.zeros.shape, 1, job.zeros, dtype="f4") for _ in range(2)]

        def run():
            source, target = images
            for keep in job.keeps:
                source.bind_to_image(0)
                target.bind_to_image(1)
                step["dt"], step["keep"] = 1.0, keep
                step.run(1, 1)
                gl.memory_barrier(IMAGE_BARRIER)
                source, target = target, source
            gl.memory_barrier(TEXTURE_UPDATE_BARRIER)

        yield Way("barriers by hand", run, lambda _: images[0].read())

    def passes(self, job):
        gl, screen = self.gl, self.triangle(self.gl.program(glsl("screen.vert"), glsl("brighten.frag")))
        pairs = job.build(self.texture)
        targets = {target: gl.framebuffer([target]) for _, target in pairs}
        passes = [(source, targets[target]) for source, target in pairs]
        gl.enable_only(moderngl.NOTHING)

        def run():
            for source, target in passes:
                target.use()
                source.use()
                screen.render()

        yield Way("prebuilt framebuffers", run, lambda _: pairs[-1][1].read())

    def tile_writes(self, job):
        atlas = self.texture(job.blank)
        tiles = [(tile, (*place, job.tile, job.tile)) for place, tile in zip(job.places, job.tiles, strict=True)]
        yield Way("write", lambda: [atlas.write(tile, area) for tile, area in tiles], lambda _: atlas.read())

    def small_images(self, job):
        gl, size = self.gl, job.tiles.shape[1:3]

        def run():
            *dropped, last = [gl.texture(size, 4, tile) for tile in job.arrays]
            release(dropped)
            return last

        yield Way("texture, release", run, lambda texture: texture.read(), release=lambda texture: texture.release())

    def rgb_image(self, job):
        make = partial(self.gl.texture, job.size, 3, job.rgb)
        yield Way("texture", make, lambda texture: texture.read(), release=lambda texture: texture.release())

    def texel_reads(self, job):
        source = self.gl.framebuffer([self.texture(job.picture)])
        yield Way("read", lambda: [source.read((x, y, 1, 1), components=4) for x, y in job.places], list)

    def draws(self, job):
        program = self.gl.program(glsl("push.vert"), glsl("flat.frag"))
        write, draw, items = program["item.data"].write, self.triangle(program).render, job.packed

        def record():
            for item in items:
                write(item)
                draw()

        yield self.in_pass("plain uniform", record)

    def uniform_draws(self, job):
        draw = self.triangle(self.gl.program(glsl("uniform.vert"), glsl("flat.frag"))).render
        one, many = self.gl.buffer(reserve=16, dynamic=True), self.gl.buffer(reserve=job.padded.nbytes, dynamic=True)
        items, offsets = job.packed, list(range(0, many.size, 256))

        def rewrite():
            one.bind_to_uniform_block(0)
            write = one.write
            for item in items:
                write(item)
                draw()

        def rebind():
            many.write(job.padded)
            bind = many.bind_to_uniform_block
            for offset in offsets:
                bind(0, offset, 16)
                draw()

        yield self.in_pass("one block, rewritten", rewrite)
        yield self.in_pass("one write, then ranges", rebind)

    def instances(self, job):
        program, buffer = self.gl.program(glsl("instance.vert"), glsl("flat.frag")), self.gl.buffer(0 * job.items)
        draw = self.triangle(program, (buffer, "4u/i", "data")).render
        yield self.in_pass("write, instances", lambda: (buffer.write(job.items), draw(instances=job.count)))

    def mesh_draws(self, job):
        gl, program = self.gl, self.gl.program(glsl("mesh.vert"), glsl("textured.frag"))
        pairs = job.pairs(
            [self.triangle(program, (gl.buffer(mesh), "2f", "corner")).render for mesh in job.meshes],
            [self.texture(picture).use for picture in job.pictures],
        )

        def record():
            for draw, use in pairs:
                use()
                draw()

        yield self.in_pass("prebuilt vertex arrays", record, moderngl.BLEND)

    def dispatches(self, job):
        dispatch, barrier = self.gl.compute_shader(glsl(job.shader)).run, self.gl.memory_barrier
        links, ends = job.build(self.gl.buffer, lambda a, b: (a.bind_to_storage_buffer, b.bind_to_storage_buffer))
        links = [(*link, (i + 1) % job.width == 0) for i, link in enumerate(links)]

        def run():
            for source, target, ends_level in links:
                source(0)
                target(1)
                dispatch(1)
                if ends_level:
                    barrier(STORAGE_BARRIER)
            barrier(BUFFER_UPDATE_BARRIER)

        yield Way("barriers by hand", run, lambda _: [end.read() for end in ends])

    def copies(self, job):
        source, target, copy = self.gl.buffer(job.data), self.gl.buffer(0 * job.data), self.gl.copy_buffer

        def run():
            for start, to in job.offsets:
                copy(target, source, 64, start, to)

        yield Way("copy_buffer", run, lambda _: target.read())

    def textures(self, job):
        def load(picture):
            texture = self.gl.texture((job.side, job.side), 4, picture)
            texture.build_mipmaps(0, job.mips - 1)
            return texture

        yield Way(
            "texture, build_mipmaps",
            lambda: list(map(load, job.pictures)),
            lambda textures: lambda index, mip: textures[index].read(level=mip),
            release=release,
        )

    def upload(self, job):
        buffer = self.gl.buffer(reserve=job.count)
        yield Way("write", lambda: buffer.write(job.data), lambda _: buffer.read())
        buffer.release()

    def readback(self, job):
        buffer, out = self.gl.buffer(job.data), job.out
        yield Way("read_into", lambda: buffer.read_into(out), lambda _: out)
        buffer.release()

    def buffers(self, job):
        make, size = self.gl.buffer, job.size

        def result(_):
            buffer = make(reserve=size)
            buffer.write(job.data)
            return buffer.read()

        yield Way("buffer, release", lambda: release([make(reserve=size) for _ in range(job.count)]), result)

    def latency(self, job):
        shader = self.gl.compute_shader(glsl("add.comp"))

        def way(dynamic):
            source, target = (self.gl.buffer(reserve=job.size, dynamic=dynamic) for _ in range(2))
            source.bind_to_storage_buffer(0)
            target.bind_to_storage_buffer(1)

            def trip(data):
                source.write(data)
                shader.run(job.groups)
                self.gl.memory_barrier(BUFFER_UPDATE_BARRIER)
                return target.read()

            return Way(f"write, run, read: {dynamic=}", lambda: list(map(trip, job.inputs)), list)

        yield way(False)
        yield way(True)
