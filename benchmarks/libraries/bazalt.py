"""bazalt, with validation off. Its graph is recorded anew for each run, as every library's commands are."""

import bazalt as bz
import numpy as np

from ..timing import Way
from ..work import SHADERS, SIDE

VERTEX, FRAGMENT, COMPUTE = bz.ShaderStage.VERTEX, bz.ShaderStage.FRAGMENT, bz.ShaderStage.COMPUTE
STATIC, DYNAMIC = bz.MemoryUsage.STATIC, bz.MemoryUsage.DYNAMIC
STORAGE = bz.BufferUsage.STORAGE


class Library:
    def __init__(self, **options):
        self.context = bz.Context(validation="off", **options)
        self.name, self.wait = self.context.device_name, self.context.wait

    def buffer(self, data, usage=STORAGE, memory=STATIC):
        return self.context.create_buffer(data, usage, memory)

    def shader(self, name, stage):
        return self.context.compile_shader(source=(SHADERS / name).read_text(), stage=stage)

    def graphics(self, vertex, fragment="flat.frag"):
        builder = self.context.graphics_pipeline().cull_mode(bz.CullMode.NONE)
        builder = builder.vertex_shader(self.shader(vertex, VERTEX)).fragment_shader(self.shader(fragment, FRAGMENT))
        return builder, self.context.create_render_target(SIDE, SIDE)

    def compute(self, shader, memory=STATIC):
        builder = self.context.compute_pipeline().shader(self.shader(shader, COMPUTE))
        pipeline, pool = builder.storage_buffer(0).storage_buffer(1).build(), self.context.create_descriptor_pool()

        def bind(source, target):
            bindings = pool.allocate_set(pipeline) if memory == STATIC else pool.allocate_frame_set(pipeline)
            bindings.set_buffer(0, source)
            bindings.set_buffer(1, target)
            return bindings

        return pipeline, bind

    def submitter(self, record, *target, **options):
        """A function that records one pass and submits it."""
        graph = self.context.graph()

        def run():
            graph.reset()
            record(graph.add_pass(*target, **options))
            self.context.submit(graph, wait=False)

        return run

    def in_pass(self, name, target, record):
        return Way(name, self.submitter(record, target, clear_color=[0, 0, 0, 0]), lambda _: target.color[0].read())

    def draws(self, job):
        builder, target = self.graphics("push.vert")
        pipeline, items = builder.push_constant(16, VERTEX).build(target), job.packed

        def record(p):
            p.bind_pipeline(pipeline)
            push, draw = p.push_constants, p.draw
            for item in items:
                push(pipeline, 0, item)
                draw(3)

        yield self.in_pass("push_constants", target, record)

    def uniform_draws(self, job):
        builder, target = self.graphics("uniform.vert")
        pipeline, pool = builder.uniform_buffer(0, VERTEX).build(target), self.context.create_descriptor_pool()
        items = []
        for item in job.packed:
            buffer, bindings = self.buffer(16, bz.BufferUsage.UNIFORM, DYNAMIC), pool.allocate_frame_set(pipeline)
            bindings.set_buffer(0, buffer)
            items.append((buffer.update, item, bindings))

        def record(p):
            p.bind_pipeline(pipeline)
            bind, draw = p.bind_descriptor_set, p.draw
            for update, item, bindings in items:
                update(item)
                bind(bindings, pipeline)
                draw(3)

        yield self.in_pass("a buffer and a set for each draw, for want of dynamic offsets", target, record)

    def mesh_draws(self, job):
        builder, target = self.graphics("mesh.vert", "textured.frag")
        builder = builder.vertex_format([bz.VertexFormat.FLOAT2]).blend(True, bz.BlendMode.ADDITIVE)
        pipeline, pool = builder.texture(0, FRAGMENT).build(target), self.context.create_descriptor_pool()
        sets = [pool.allocate_set(pipeline) for _ in job.pictures]
        for bindings, picture in zip(sets, job.pictures, strict=True):
            bindings.set_image(0, self.context.create_image(picture))
        pairs = job.pairs([self.buffer(mesh, bz.BufferUsage.VERTEX) for mesh in job.meshes], sets)

        def record(p):
            p.bind_pipeline(pipeline)
            vertices, bind, draw = p.bind_vertex_buffer, p.bind_descriptor_set, p.draw
            for mesh, bindings in pairs:
                vertices(mesh)
                bind(bindings, pipeline)
                draw(3)

        yield self.in_pass("prebuilt sets", target, record)

    def dispatches(self, job):
        pipeline, bind = self.compute(job.shader)
        links, ends = job.build(self.buffer, bind)

        def record(p):
            p.bind_pipeline(pipeline)
            use, dispatch = p.bind_descriptor_set, p.dispatch
            for bindings in links:
                use(bindings, pipeline)
                dispatch(1)

        yield Way("prebuilt sets, one pass", self.submitter(record), lambda _: [end.read(np.uint32) for end in ends])

    def copies(self, job):
        source, target = self.buffer(job.data), self.buffer(job.data.nbytes)

        def record(p):
            copy = p.copy_buffer
            for start, to in job.offsets:
                copy(source, target, src_offset=start, dst_offset=to, size=64)

        yield Way("copy_buffer", self.submitter(record), lambda _: target.read(np.uint32))

    def textures(self, job):
        yield Way(
            "create_image(mipmaps=True)",
            lambda: [self.context.create_image(picture, mipmaps=True) for picture in job.pictures],
            lambda images: lambda index, mip: images[index].read(mip=mip),
        )

    def upload(self, job):
        yield Way("create_buffer(array)", lambda: self.buffer(job.data), lambda made: made.read(np.uint32))
        staging, buffer = self.buffer(job.count, memory=DYNAMIC), self.buffer(job.count)
        copy = self.submitter(lambda p: p.copy_buffer(staging, buffer))
        yield Way("own staging buffer", lambda: (staging.update(job.data), copy()), lambda _: buffer.read(np.uint32))

    def readback(self, job):
        buffer = self.buffer(job.data)
        yield Way("read, into a new array", lambda: buffer.read(np.uint32), np.asarray)

    def buffers(self, job):
        make, size = self.context.create_buffer, job.size

        def result(_):
            buffer = make(size, STORAGE, STATIC)
            self.submitter(lambda p: p.update_buffer(buffer, job.data))()
            self.wait()
            return buffer.read(np.uint32)

        yield Way("create_buffer", lambda: [make(size, STORAGE, STATIC) for _ in range(job.count)].clear(), result)

    def trips(self, job, name, memory, write):
        (pipeline, bind), graph = self.compute("add.comp", memory), self.context.graph()
        source, target = (self.buffer(job.size, memory=memory) for _ in range(2))
        bindings = bind(source, target)

        def trip(data):
            graph.reset()
            p = graph.add_pass()
            write(p, source, data)
            p.bind_pipeline(pipeline)
            p.bind_descriptor_set(bindings, pipeline)
            p.dispatch(job.groups)
            self.context.submit(graph)
            return target.read(np.uint32)

        return Way(name, lambda: list(map(trip, job.inputs)), list)

    def latency(self, job):
        yield self.trips(job, "device memory", STATIC, bz.Pass.update_buffer)
        # With more frames in flight, a submit moves on to another copy of a host buffer before it can be read.
        yield Library(frames_in_flight=1).trips(job, "host memory", DYNAMIC, lambda _, into, data: into.update(data))
