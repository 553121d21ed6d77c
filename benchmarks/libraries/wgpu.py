"""wgpu on its Vulkan back end. Its y points up, so the shaders turn it over."""

from itertools import pairwise

import numpy as np
import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

from ..timing import Way
from ..work import SIDE, words

FLAT = """
struct Item { data: vec4u }
struct Corner { @builtin(position) position: vec4f, @location(0) @interpolate(flat) color: vec4f }
@vertex fn vertex(@builtin(vertex_index) i: u32) -> Corner {
    let at = (vec2f(item.data.xy) + 1.5 * vec2f(f32(i == 1), f32(i == 2))) / 64 - 1;
    return Corner(vec4f(at.x, -at.y, 0, 1), unpack4x8unorm(item.data.z));
}
@fragment fn fragment(corner: Corner) -> @location(0) vec4f { return corner.color; }
"""
INSTANCED = FLAT.replace("i: u32", "i: u32, @location(0) data: vec4u").replace("item.data", "data")
OBJECT = """
struct Item { model: mat4x4f, tint: vec4f, gain: f32 }
var<immediate> item: Item;
struct Corner { @builtin(position) position: vec4f, @location(0) @interpolate(flat) color: vec4f }
@vertex fn vertex(@builtin(vertex_index) i: u32) -> Corner {
    let at = (item.model * vec4f(1.5 * vec2f(f32(i == 1), f32(i == 2)), 0, 1)).xy / 64 - 1;
    return Corner(vec4f(at.x, -at.y, 0, 1), item.tint * item.gain);
}
@fragment fn fragment(corner: Corner) -> @location(0) vec4f { return corner.color; }
"""
SAMPLED = """
@group(0) @binding(0) var picture: texture_2d<f32>;
@group(0) @binding(1) var linear: sampler;
"""
TEXTURED = """
@vertex fn vertex(@location(0) at: vec2f) -> @builtin(position) vec4f {
    return vec4f(at.x / 64 - 1, 1 - at.y / 64, 0, 1);
}
@fragment fn fragment() -> @location(0) vec4f { return textureSample(picture, linear, vec2f(0.5)); }
"""
SCREEN = """
@vertex fn vertex(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(4 * vec2f(f32(i == 1), f32(i == 2)) - 1, 0, 1);
}
"""
BRIGHTEN = """
@group(0) @binding(0) var picture: texture_2d<f32>;
@fragment fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return textureLoad(picture, vec2i(at.xy), 0) + 1.0 / 255;
}
"""
STEP = """
struct Step { dt: f32, keep: f32 }
var<immediate> job: Step;
@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var result: texture_storage_2d<r32float, write>;
@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
    textureStore(result, id.xy, textureLoad(source, id.xy, 0) * job.keep + job.dt);
}
"""
HALVE = """
@fragment fn fragment(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return textureSample(picture, linear, 2 * at.xy / vec2f(textureDimensions(picture)));
}
"""
COMPUTE = """
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> result: array<u32>;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = source[id.x] + 1;
    HASH
    result[id.x] = x;
}
"""
HASH = {"add.comp": "", "hash.comp": "for (var i = 0; i < 1000; i++) { x = (x ^ (x >> 15)) * 2654435761u; }"}
STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
FORMAT, TEXTURE = "rgba8unorm", "TEXTURE_BINDING|RENDER_ATTACHMENT|COPY_SRC|COPY_DST"


def begin_pass(encoder, view):
    attachment = {"view": view, "load_op": "clear", "store_op": "store", "clear_value": (0, 0, 0, 0)}
    return encoder.begin_render_pass(color_attachments=[attachment])


class Library:
    def __init__(self):
        set_instance_extras(backends=["Vulkan"])
        adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        limits = {"max-immediate-size": 128}
        self.device = adapter.request_device_sync(required_features=["immediates"], required_limits=limits)
        self.name, self.queue = adapter.info["device"], self.device.queue

    def wait(self):
        self.queue.submit([])
        self.queue.on_submitted_work_done_sync()

    def submit(self, record):
        encoder = self.device.create_command_encoder()
        record(encoder)
        self.queue.submit([encoder.finish()])

    def buffer(self, data, usage=STORAGE):
        return self.device.create_buffer_with_data(data=data, usage=usage)

    def read(self, texture, mip=0):
        size, source = (texture.width >> mip, texture.height >> mip, 1), {"texture": texture, "mip_level": mip}
        return self.queue.read_texture(source, {"bytes_per_row": size[0] * 4}, size)

    def image(self, picture, format=FORMAT, usage=TEXTURE, mips=1):
        size = (*picture.shape[1::-1], 1)
        texture = self.device.create_texture(size=size, mip_level_count=mips, format=format, usage=usage)
        self.queue.write_texture({"texture": texture}, picture, {"bytes_per_row": size[0] * 4}, size)
        return texture

    def group(self, layout, *resources):
        entries = [{"binding": i, "resource": resource} for i, resource in enumerate(resources)]
        return self.device.create_bind_group(layout=layout, entries=entries)

    def graphics(self, code, layout="auto", buffers=(), blend=None):
        module = self.device.create_shader_module(code=code)
        return self.device.create_render_pipeline(
            layout=layout,
            vertex={"module": module, "entry_point": "vertex", "buffers": buffers},
            fragment={"module": module, "entry_point": "fragment", "targets": [{"format": FORMAT, "blend": blend}]},
        )

    def compute(self, shader):
        module = self.device.create_shader_module(code=COMPUTE.replace("HASH", HASH[shader]))
        pipeline = self.device.create_compute_pipeline(layout="auto", compute={"module": module, "entry_point": "main"})
        layout = pipeline.get_bind_group_layout(0)
        return pipeline, lambda source, target: self.group(layout, {"buffer": source}, {"buffer": target})

    def in_pass(self, name, pipeline, record):
        target = self.image(np.zeros((SIDE, SIDE, 4), np.uint8))
        view = target.create_view()

        def record_pass(encoder):
            p = begin_pass(encoder, view)
            p.set_pipeline(pipeline)
            record(p)
            p.end()

        return Way(name, lambda: self.submit(record_pass), lambda _: self.read(target))

    def dict_draws(self, job):
        layout, pack = self.device.create_pipeline_layout(bind_group_layouts=[], immediate_size=96), job.pack_rest

        def record(p):
            for model, tint in job.objects:
                p.set_immediates(0, model.T.tobytes() + pack(*tint, 1.0) + bytes(12), 0, 96)
                p.draw(3)

        yield self.in_pass("packed by hand", self.graphics(OBJECT, layout), record)

    def bind_dispatches(self, job):
        device, kinds = self.device, {"texture": {"sample_type": "unfilterable-float"}}
        kinds["storage_texture"] = {"access": "write-only", "format": "r32float"}
        entries = [{"binding": i, "visibility": "COMPUTE", key: kind} for i, (key, kind) in enumerate(kinds.items())]
        layout = device.create_bind_group_layout(entries=entries)
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout], immediate_size=8),
            compute={"module": device.create_shader_module(code=STEP), "entry_point": "main"},
        )
        images = [self.image(job.zeros, "r32float", f"{TEXTURE}|STORAGE_BINDING") for _ in range(2)]
        views = [image.create_view() for image in images]
        groups = self.group(layout, *views), self.group(layout, *views[::-1])

        def record(encoder):
            p, (this, other) = encoder.begin_compute_pass(), groups
            p.set_pipeline(pipeline)
            for keep in job.keeps:
                p.set_bind_group(0, this)
                p.set_immediates(0, job.pack(1.0, keep), 0, 8)
                p.dispatch_workgroups(1)
                this, other = other, this
            p.end()

        yield Way("prebuilt bind groups", lambda: self.submit(record), lambda _: self.read(images[0]))

    def passes(self, job):
        pipeline, pairs = self.graphics(SCREEN + BRIGHTEN), job.build(self.image)
        layout = pipeline.get_bind_group_layout(0)
        passes = [(self.group(layout, source.create_view()), target.create_view()) for source, target in pairs]

        def record(encoder):
            for group, view in passes:
                p = begin_pass(encoder, view)
                p.set_pipeline(pipeline)
                p.set_bind_group(0, group)
                p.draw(3)
                p.end()

        yield Way("prebuilt bind groups", lambda: self.submit(record), lambda _: self.read(pairs[-1][1]))

    def image_copies(self, job):
        source, atlas, size = self.image(job.source), self.image(job.blank), (job.tile, job.tile, 1)

        def record(encoder):
            for start, to in job.moves:
                ends = {"texture": source, "origin": (*start, 0)}, {"texture": atlas, "origin": (*to, 0)}
                encoder.copy_texture_to_texture(*ends, size)

        yield Way("copy_texture_to_texture", lambda: self.submit(record), lambda _: self.read(atlas))

    def tile_writes(self, job):
        atlas, size, rows = self.image(job.blank), (job.tile, job.tile, 1), {"bytes_per_row": job.tile * 4}
        tiles = list(zip(job.places, job.tiles, strict=True))

        def run():
            for place, tile in tiles:
                self.queue.write_texture({"texture": atlas, "origin": (*place, 0)}, tile, rows, size)
            self.queue.submit([])

        yield Way("write_texture", run, lambda _: self.read(atlas))

    def small_images(self, job):
        def run():
            images = list(map(self.image, job.arrays))
            self.queue.submit([])
            return images[-1]

        yield Way("create_texture, write_texture", run, self.read)

    def rgb_image(self, job):
        yield Way("padded", lambda: self.image(job.padded()), self.read, release=lambda texture: texture.destroy())

    def texel_reads(self, job):
        image = self.image(job.picture)

        def read(place):
            return self.queue.read_texture({"texture": image, "origin": (*place, 0)}, {"bytes_per_row": 4}, (1, 1, 1))

        yield Way("read_texture", lambda: list(map(read, job.places)), list)

    def instanced(self):
        attribute = {"format": "uint32x4", "offset": 0, "shader_location": 0}
        return self.graphics(
            INSTANCED, buffers=[{"array_stride": 16, "step_mode": "instance", "attributes": [attribute]}]
        )

    def kept_draws(self, job):
        pipeline, bundle = self.instanced(), self.device.create_render_bundle_encoder(color_formats=[FORMAT])
        bundle.set_pipeline(pipeline)
        bundle.set_vertex_buffer(0, self.buffer(job.items, "VERTEX"))
        for i in range(job.count):
            bundle.draw(3, 1, 0, i)
        bundles = [bundle.finish()]
        yield self.in_pass("a bundle, with the data in a buffer", pipeline, lambda p: p.execute_bundles(bundles))

    def instances(self, job):
        buffer = self.buffer(0 * job.items, "VERTEX|COPY_DST")

        def record(p):
            self.queue.write_buffer(buffer, 0, job.items)
            p.set_vertex_buffer(0, buffer)
            p.draw(3, job.count)

        yield self.in_pass("write_buffer, instances", self.instanced(), record)

    def draws(self, job):
        layout, items = self.device.create_pipeline_layout(bind_group_layouts=[], immediate_size=16), job.packed

        def record(p):
            push, draw = p.set_immediates, p.draw
            for item in items:
                push(0, item, 0, 16)
                draw(3)

        yield self.in_pass("set_immediates", self.graphics(FLAT + "var<immediate> item: Item;", layout), record)

    def uniform_draws(self, job):
        entry = {"binding": 0, "visibility": "VERTEX", "buffer": {"type": "uniform", "has_dynamic_offset": True}}
        group_layout = self.device.create_bind_group_layout(entries=[entry])
        layout = self.device.create_pipeline_layout(bind_group_layouts=[group_layout])
        pipeline = self.graphics(FLAT + "@group(0) @binding(0) var<uniform> item: Item;", layout)
        buffer = self.device.create_buffer(size=job.padded.nbytes, usage="UNIFORM|COPY_DST")
        group = self.group(group_layout, {"buffer": buffer, "offset": 0, "size": 16})
        offsets = [[offset] for offset in range(0, buffer.size, 256)]

        def record(p):
            self.queue.write_buffer(buffer, 0, job.padded)
            bind, draw = p.set_bind_group, p.draw
            for offset in offsets:
                bind(0, group, offset)
                draw(3)

        yield self.in_pass("one write, then dynamic offsets", pipeline, record)

    def mesh_draws(self, job):
        add = {"operation": "add", "src_factor": "one", "dst_factor": "one"}
        vertices = {"array_stride": 8, "attributes": [{"format": "float32x2", "offset": 0, "shader_location": 0}]}
        pipeline = self.graphics(SAMPLED + TEXTURED, buffers=[vertices], blend={"color": add, "alpha": add})
        layout, sampler = pipeline.get_bind_group_layout(0), self.device.create_sampler()
        pairs = job.pairs(
            [self.buffer(mesh, "VERTEX") for mesh in job.meshes],
            [self.group(layout, self.image(picture).create_view(), sampler) for picture in job.pictures],
        )

        def record(p):
            vertices, bind, draw = p.set_vertex_buffer, p.set_bind_group, p.draw
            for mesh, group in pairs:
                vertices(0, mesh)
                bind(0, group)
                draw(3)

        yield self.in_pass("prebuilt bind groups", pipeline, record)

    def dispatches(self, job):
        pipeline, bind = self.compute(job.shader)
        links, ends = job.build(self.buffer, bind)

        def record(encoder):
            p = encoder.begin_compute_pass()
            p.set_pipeline(pipeline)
            use, dispatch = p.set_bind_group, p.dispatch_workgroups
            for group in links:
                use(0, group)
                dispatch(1)
            p.end()

        yield Way("prebuilt bind groups", lambda: self.submit(record), lambda _: map(self.queue.read_buffer, ends))

    def copies(self, job):
        source, target = self.buffer(job.data), self.buffer(0 * job.data)

        def record(encoder):
            copy = encoder.copy_buffer_to_buffer
            for start, to in job.offsets:
                copy(source, start, target, to, 64)

        yield Way("copy_buffer_to_buffer", lambda: self.submit(record), lambda _: self.queue.read_buffer(target))

    def textures(self, job):
        pipeline = self.graphics(SAMPLED + SCREEN + HALVE)
        layout = pipeline.get_bind_group_layout(0)
        sampler = self.device.create_sampler(min_filter="linear", mag_filter="linear")

        def load(picture):
            texture, encoder = self.image(picture, mips=job.mips), self.device.create_command_encoder()
            views = [texture.create_view(base_mip_level=mip, mip_level_count=1) for mip in range(job.mips)]
            for larger, smaller in pairwise(views):
                p = begin_pass(encoder, smaller)
                p.set_pipeline(pipeline)
                p.set_bind_group(0, self.group(layout, larger, sampler))
                p.draw(3)
                p.end()
            self.queue.submit([encoder.finish()])
            return texture

        yield Way(
            "write_texture, then a pass for each mip, for want of mip generation",
            lambda: list(map(load, job.pictures)),
            lambda textures: lambda index, mip: self.read(textures[index], mip),
            release=lambda textures: [texture.destroy() for texture in textures],
        )

    def upload(self, job):
        buffer = self.device.create_buffer(size=job.count, usage=STORAGE)
        staging = self.device.create_buffer(size=job.count, usage="MAP_WRITE|COPY_SRC")

        def staged():
            staging.map_sync("WRITE")
            staging.write_mapped(job.data)
            staging.unmap()
            self.submit(lambda encoder: encoder.copy_buffer_to_buffer(staging, 0, buffer, 0, job.count))

        for name, run in ("write_buffer", lambda: self.queue.write_buffer(buffer, 0, job.data)), ("staging", staged):
            self.submit(lambda encoder: encoder.clear_buffer(buffer))
            yield Way(name, run, lambda _: self.queue.read_buffer(buffer))

    def readback(self, job):
        buffer, out = self.buffer(job.data), job.out
        staging = self.device.create_buffer(size=job.count, usage="MAP_READ|COPY_DST")

        def staged():
            self.submit(lambda encoder: encoder.copy_buffer_to_buffer(buffer, 0, staging, 0, job.count))
            staging.map_sync("READ")
            np.copyto(out, words(staging.read_mapped(copy=False)))
            staging.unmap()

        yield Way("read_buffer, into new memory", lambda: self.queue.read_buffer(buffer), words)
        yield Way("staging", staged, lambda _: out)

    def buffers(self, job):
        make, size = self.device.create_buffer, job.size

        def result(_):
            buffer = make(size=size, usage=STORAGE)
            self.queue.write_buffer(buffer, 0, job.data)
            return self.queue.read_buffer(buffer)

        yield Way("create_buffer", lambda: [make(size=size, usage=STORAGE) for _ in range(job.count)].clear(), result)

    def latency(self, job):
        pipeline, bind = self.compute("add.comp")
        source, target = (self.device.create_buffer(size=job.size, usage=STORAGE) for _ in range(2))
        group, staging = bind(source, target), self.device.create_buffer(size=job.size, usage="MAP_READ|COPY_DST")

        def record(encoder):
            p = encoder.begin_compute_pass()
            p.set_pipeline(pipeline)
            p.set_bind_group(0, group)
            p.dispatch_workgroups(job.groups)
            p.end()
            encoder.copy_buffer_to_buffer(target, 0, staging, 0, job.size)

        def trip(data):
            self.queue.write_buffer(source, 0, data)
            self.submit(record)
            staging.map_sync("READ")
            result = staging.read_mapped()
            staging.unmap()
            return result

        yield Way("write_buffer, dispatch, staging", lambda: list(map(trip, job.inputs)), list)
