"""moderngl on EGL. OpenGL has no submit, so host time is the calls alone, and a driver may put work off."""

import moderngl

from ..timing import Way
from ..work import SHADERS, SIDE

STORAGE_BARRIER, BUFFER_UPDATE_BARRIER = 0x2000, 0x200


def glsl(name):
    text = (SHADERS / name).read_text().replace("gl_VertexIndex", "gl_VertexID")
    return text.replace("layout(push_constant) uniform Item { uvec4 data; }", "uniform struct Item { uvec4 data; }")


def release(objects):
    for each in objects:
        each.release()


class Library:
    def __init__(self):
        self.gl = moderngl.create_context(standalone=True, backend="egl", require=450)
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

    def mesh_draws(self, job):
        gl, program = self.gl, self.gl.program(glsl("mesh.vert"), glsl("textured.frag"))
        pairs = job.pairs(
            [self.triangle(program, (gl.buffer(mesh), "2f", "corner")).render for mesh in job.meshes],
            [gl.texture(picture.shape[:2], 4, picture).use for picture in job.pictures],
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
