"""slangpy on Vulkan, through its low-level encoders. Its y points up, so the shaders turn it over."""

import numpy as np
import slangpy as sp

from ..rays import PROBED
from ..rays import TRIANGLE as CORNERS
from ..timing import Unavailable, Way
from ..work import SIDE

FLAT = """
struct Item { uint4 data; };
struct Corner { float4 position : SV_Position; nointerpolation float4 color : COLOR; };
GLOBAL
[shader("vertex")] Corner vertex(uint i : SV_VulkanVertexID PARAMETER) {
    float2 at = (float2(item.data.xy) + 1.5 * float2(float(i == 1), float(i == 2))) / 64 - 1;
    return {float4(at.x, -at.y, 0, 1), float4(item.data.zzzz >> uint4(0, 8, 16, 24) & 255) / 255};
}
[shader("fragment")] float4 fragment(Corner corner) : SV_Target { return corner.color; }
"""
OBJECT = """
struct Corner { float4 position : SV_Position; nointerpolation float4 color : COLOR; };
[shader("vertex")]
Corner vertex(uint i : SV_VulkanVertexID, uniform float4x4 model, uniform float4 tint, uniform float gain) {
    float2 at = mul(model, float4(1.5 * float2(float(i == 1), float(i == 2)), 0, 1)).xy / 64 - 1;
    return {float4(at.x, -at.y, 0, 1), tint * gain};
}
[shader("fragment")] float4 fragment(Corner corner) : SV_Target { return corner.color; }
"""
STEP = """
[format("r32f")] RWTexture2D<float> source;
[format("r32f")] RWTexture2D<float> target;
[shader("compute")] [numthreads(8, 8, 1)]
void main(uint3 id : SV_DispatchThreadID, uniform float dt, uniform float keep) {
    target[id.xy] = source[id.xy] * keep + dt;
}
"""
BRIGHTEN = """
Texture2D source;
[shader("vertex")] float4 vertex(uint i : SV_VulkanVertexID) : SV_Position {
    return float4(4 * float2(float(i == 1), float(i == 2)) - 1, 0, 1);
}
[shader("fragment")] float4 fragment(float4 at : SV_Position) : SV_Target { return source[uint2(at.xy)] + 1.0 / 255; }
"""
TEXTURED = """
Texture2D picture;
SamplerState sampler;
[shader("vertex")] float4 vertex(float2 at : POSITION) : SV_Position {
    return float4(at.x / 64 - 1, 1 - at.y / 64, 0, 1);
}
[shader("fragment")] float4 fragment() : SV_Target { return picture.Sample(sampler, float2(0.5)); }
"""
COMPUTE = """
StructuredBuffer<uint> source;
RWStructuredBuffer<uint> target;
[shader("compute")] [numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
    uint x = source[id.x] + 1;
    HASH
    target[id.x] = x;
}
"""
PROBE = """
RaytracingAccelerationStructure scene;
RWStructuredBuffer<uint> target;
uniform uint times;
struct Payload { uint depth; };
[shader("raygeneration")] void raygen() {
    uint2 at = DispatchRaysIndex().xy;
    Payload payload;
    TraceRay(scene, 0, 255, 0, 0, 0, RayDesc(float3(at + 0.25, -1), 0, float3(0, 0, 1), 100), payload);
    target[at.x + 8 * at.y] = (times > 1 ? target[at.x + 8 * at.y] : 0) + times * payload.depth;
}
[shader("miss")] void miss(inout Payload payload) { payload.depth = 0; }
[shader("closesthit")] void hit(inout Payload payload, BuiltInTriangleIntersectionAttributes attributes) {
    payload.depth = uint(RayTCurrent() - 0.5);
}
"""
INSTANCE = np.dtype([("transform", "f4", (3, 4)), ("id", "u4"), ("hit_group", "u4"), ("blas", "u8")])
HASH = {"add.comp": "", "hash.comp": "for (int i = 0; i < 1000; i++) x = (x ^ x >> 15) * 2654435761u;"}
STORAGE = sp.BufferUsage.shader_resource | sp.BufferUsage.unordered_access
FORMAT = sp.Format.rgba8_unorm
STATE = {"viewports": [sp.Viewport.from_size(SIDE, SIDE)], "scissor_rects": [sp.ScissorRect.from_size(SIDE, SIDE)]}
TRIANGLE = sp.DrawArguments({"vertex_count": 3})


def texture_reader(textures):
    return lambda index, mip: textures[index].to_numpy(0, mip)


class Library:
    def __init__(self):
        self.device = sp.Device(type=sp.DeviceType.vulkan, enable_rhi_validation=False, enable_hot_reload=False)
        self.name, self.wait = self.device.info.adapter_name, self.device.wait

    def submit(self, record):
        encoder = self.device.create_command_encoder()
        record(encoder)
        self.device.submit_command_buffer(encoder.finish())

    def buffer(self, data, usage=STORAGE):
        return self.device.create_buffer(usage=usage, data=data)

    def texture(self, side, **options):
        usage = sp.TextureUsage.shader_resource | sp.TextureUsage.render_target
        return self.device.create_texture(format=FORMAT, width=side, height=side, usage=usage, **options)

    def program(self, code):
        module = self.device.load_module_from_source(f"module{abs(hash(code))}", code)
        return self.device.link_program([module], module.entry_points)

    def root(self, program, **resources):
        root = self.device.create_root_shader_object(program)
        for name, resource in resources.items():
            sp.ShaderCursor(root)[name] = resource
        return root

    def compute(self, shader):
        program = self.program(COMPUTE.replace("HASH", HASH[shader]))
        return self.device.create_compute_pipeline(program), lambda a, b: self.root(program, source=a, target=b)

    def in_pass(self, name, record):
        target = self.texture(SIDE)
        attachment = {"view": target.create_view(), "load_op": sp.LoadOp.clear, "clear_value": [0, 0, 0, 0]}

        def record_pass(encoder):
            with encoder.begin_render_pass({"color_attachments": [attachment]}) as p:
                record(p)

        return Way(name, lambda: self.submit(record_pass), lambda _: target.to_numpy())

    def image(self, picture, format=FORMAT, usage=sp.TextureUsage.shader_resource | sp.TextureUsage.render_target):
        height, width = picture.shape[:2]
        return self.device.create_texture(format=format, width=width, height=height, usage=usage, data=picture)

    def graphics(self, code, layout=None):
        program = self.program(code)
        return program, self.device.create_render_pipeline(program, layout, targets=[{"format": FORMAT}])

    def dict_draws(self, job):
        _, pipeline = self.graphics(OBJECT)

        def record(p):
            cursor = sp.ShaderCursor(p.bind_pipeline(pipeline)).find_entry_point(0)
            p.set_render_state(STATE)
            matrix, color, gain = (cursor[name] for name in ("model", "tint", "gain"))
            for model, tint in job.objects:
                matrix.write(model)
                color.write(tint)
                gain.write(1.0)
                p.draw(TRIANGLE)

        yield self.in_pass("cached cursors", record)

    def bind_dispatches(self, job):
        program, one = self.program(STEP), sp.uint3(1, 1, 1)
        images = [self.image(job.zeros, sp.Format.r32_float, sp.TextureUsage.unordered_access) for _ in range(2)]
        pipeline = self.device.create_compute_pipeline(program)
        roots = [self.root(program, source=a, target=b) for a, b in (images, images[::-1])]
        steps = [
            (root, *(sp.ShaderCursor(root).find_entry_point(0)[name] for name in ("dt", "keep"))) for root in roots
        ]

        def record(encoder):
            this, other = steps
            with encoder.begin_compute_pass() as p:
                for keep in job.keeps:
                    this[1].write(1.0)
                    this[2].write(keep)
                    p.bind_pipeline(pipeline, this[0])
                    p.dispatch_compute(one)
                    this, other = other, this

        yield Way("prebuilt root objects", lambda: self.submit(record), lambda _: images[0].to_numpy())

    def passes(self, job):
        (program, pipeline), pairs, state = self.graphics(BRIGHTEN), job.build(self.image), sp.RenderState(STATE)
        views = {target: target.create_view() for _, target in pairs}  # a description doesn't hold its view
        passes = [
            (self.root(program, source=source), sp.RenderPassDesc({"color_attachments": [{"view": views[target]}]}))
            for source, target in pairs
        ]

        def record(encoder):
            for root, description in passes:
                with encoder.begin_render_pass(description) as p:
                    p.bind_pipeline(pipeline, root)
                    p.set_render_state(state)
                    p.draw(TRIANGLE)

        yield Way("prebuilt root objects", lambda: self.submit(record), lambda _: pairs[-1][1].to_numpy())

    def image_copies(self, job):
        source, atlas, size = self.image(job.source), self.image(job.blank), sp.uint3(job.tile, job.tile, 1)
        moves = [(sp.uint3(*start, 0), sp.uint3(*to, 0)) for start, to in job.moves]

        def record(encoder):
            for start, to in moves:
                encoder.copy_texture(atlas, 0, 0, to, source, 0, 0, start, size)

        yield Way("copy_texture", lambda: self.submit(record), lambda _: atlas.to_numpy())

    def small_images(self, job):
        def run():
            textures = [self.texture(len(tile)) for tile in job.arrays]
            uploads = zip(textures, job.arrays, strict=True)
            self.submit(lambda encoder: [encoder.upload_texture_data(each, 0, 0, tile) for each, tile in uploads])
            return textures[-1]

        yield Way("create_texture, upload_texture_data", run, lambda texture: texture.to_numpy())

    def rgb_image(self, job):
        yield Way("padded", lambda: self.image(job.padded().copy()), lambda texture: texture.to_numpy())

    def texel_reads(self, job):
        image, staging = self.image(job.picture), self.host_buffer(4, sp.MemoryType.read_back)

        def read(place):
            self.submit(
                lambda encoder: encoder.copy_texture_to_buffer(staging, 0, 4, 4, image, 0, 0, (*place, 0), (1, 1, 1))
            )
            self.wait()
            return staging.to_numpy()

        yield Way("own staging buffer", lambda: list(map(read, job.places)), list)

    def instances(self, job):
        layout = self.device.create_input_layout(
            [{"semantic_name": "DATA", "semantic_index": 0, "format": sp.Format.rgba32_uint}],
            [{"stride": 16, "slot_class": sp.InputSlotClass.per_instance, "instance_data_step_rate": 1}],
        )
        code = FLAT.replace("PARAMETER", ", uint4 data : DATA").replace("GLOBAL", "").replace("item.data", "data")
        _, pipeline = self.graphics(code, layout)
        buffer = self.host_buffer(job.items.nbytes, sp.MemoryType.upload, sp.BufferUsage.vertex_buffer)

        def record(p):
            buffer.copy_from_numpy(job.items)
            p.bind_pipeline(pipeline)
            p.set_render_state(STATE | {"vertex_buffers": [buffer]})
            p.draw({"vertex_count": 3, "instance_count": job.count})

        yield self.in_pass("write, instances", record)

    def flat_draws(self, job, pushed):
        """Slang makes push constants of an entry point's uniforms, and a uniform block of global ones."""
        parameter, declaration = (", uniform Item item", "") if pushed else ("", "uniform Item item;")
        _, pipeline = self.graphics(FLAT.replace("PARAMETER", parameter).replace("GLOBAL", declaration))
        items = [sp.uint4(*item) for item in job.items.tolist()]

        def record(p):
            cursor = sp.ShaderCursor(p.bind_pipeline(pipeline))
            p.set_render_state(STATE)
            write, draw = (cursor.find_entry_point(0) if pushed else cursor)["item"]["data"].write, p.draw
            for item in items:
                write(item)
                draw(TRIANGLE)

        return self.in_pass("cached cursor", record)

    def draws(self, job):
        yield self.flat_draws(job, pushed=True)

    def uniform_draws(self, job):
        yield self.flat_draws(job, pushed=False)

    def mesh_draws(self, job):
        device, program = self.device, self.program(TEXTURED)
        layout = device.create_input_layout(
            [{"semantic_name": "POSITION", "semantic_index": 0, "format": sp.Format.rg32_float}], [{"stride": 8}]
        )
        add = {"src_factor": sp.BlendFactor.one, "dst_factor": sp.BlendFactor.one}
        target = {"format": FORMAT, "enable_blend": True, "color": add, "alpha": add}
        pipeline, sampler = device.create_render_pipeline(program, layout, targets=[target]), device.create_sampler()
        meshes = [self.buffer(mesh, sp.BufferUsage.vertex_buffer) for mesh in job.meshes]
        textures = list(map(self.image, job.pictures))
        pairs = job.pairs(
            [sp.RenderState(STATE | {"vertex_buffers": [mesh]}) for mesh in meshes],
            [self.root(program, picture=texture, sampler=sampler) for texture in textures],
        )

        def record(p):
            bind, set_state, draw = p.bind_pipeline, p.set_render_state, p.draw
            for state, root in pairs:
                bind(pipeline, root)
                set_state(state)
                draw(TRIANGLE)

        yield self.in_pass("prebuilt root objects and states", record)

    def dispatches(self, job):
        (pipeline, bind), one = self.compute(job.shader), sp.uint3(1, 1, 1)
        links, ends = job.build(self.buffer, bind)

        def record(encoder):
            with encoder.begin_compute_pass() as p:
                use, dispatch = p.bind_pipeline, p.dispatch_compute
                for root in links:
                    use(pipeline, root)
                    dispatch(one)

        yield Way("prebuilt root objects", lambda: self.submit(record), lambda _: [end.to_numpy() for end in ends])

    def copies(self, job):
        source, target = self.buffer(job.data), self.buffer(0 * job.data)

        def record(encoder):
            copy = encoder.copy_buffer
            for start, to in job.offsets:
                copy(target, to, source, start, 64)

        yield Way("copy_buffer", lambda: self.submit(record), lambda _: target.to_numpy())

    def textures(self, job):
        def load(picture):
            texture, encoder = self.texture(job.side, mip_count=sp.ALL_MIPS), self.device.create_command_encoder()
            encoder.upload_texture_data(texture, 0, 0, picture)
            encoder.generate_mips(texture)
            self.device.submit_command_buffer(encoder.finish())
            return texture

        yield Way("upload_texture_data, generate_mips", lambda: list(map(load, job.pictures)), texture_reader)
        loader, bitmaps = sp.TextureLoader(self.device), [sp.Bitmap(picture) for picture in job.pictures]
        options = {"generate_mips": True, "load_as_srgb": False}
        # load_textures, which takes them all at once, never returns in 0.43.
        yield Way("load_texture", lambda: [loader.load_texture(each, options) for each in bitmaps], texture_reader)

    def host_buffer(self, size, memory, usage=sp.BufferUsage.copy_source | sp.BufferUsage.copy_destination):
        return self.device.create_buffer(size=size, memory_type=memory, usage=usage)

    def upload(self, job):
        buffer, staging = self.buffer(0 * job.data), self.host_buffer(job.count, sp.MemoryType.upload)

        def staged():
            staging.copy_from_numpy(job.data)
            self.submit(lambda encoder: encoder.copy_buffer(buffer, 0, staging, 0, job.count))

        for name, run in ("copy_from_numpy", lambda: buffer.copy_from_numpy(job.data)), ("staging", staged):
            self.submit(lambda encoder: encoder.clear_buffer(buffer))
            yield Way(name, run, lambda _: buffer.to_numpy())

    def readback(self, job):
        buffer, staging = self.buffer(job.data), self.host_buffer(job.count, sp.MemoryType.read_back)

        def staged():
            self.submit(lambda encoder: encoder.copy_buffer(staging, 0, buffer, 0, job.count))
            self.wait()
            return staging.to_numpy()

        yield Way("to_numpy, into a new array", buffer.to_numpy, lambda array: array)
        yield Way("staging, into a new array", staged, lambda array: array)

    def buffers(self, job):
        make, size = self.device.create_buffer, job.size

        def result(_):
            buffer = make(size=size, usage=STORAGE)
            buffer.copy_from_numpy(job.data)
            return buffer.to_numpy()

        yield Way("create_buffer", lambda: [make(size=size, usage=STORAGE) for _ in range(job.count)].clear(), result)

    def latency(self, job):
        (pipeline, bind), groups = self.compute("add.comp"), sp.uint3(job.groups, 1, 1)

        def way(name, source, target, wait):
            root = bind(source, target)

            def record(encoder):
                with encoder.begin_compute_pass() as p:
                    p.bind_pipeline(pipeline, root)
                    p.dispatch_compute(groups)

            def trip(data):
                source.copy_from_numpy(data)
                self.submit(record)
                wait()
                return target.to_numpy()

            return Way(name, lambda: list(map(trip, job.inputs)), list)

        yield way("device memory", self.buffer(job.data[0]), self.buffer(job.data[0]), lambda: None)
        hosted = [self.host_buffer(job.size, kind, STORAGE) for kind in (sp.MemoryType.upload, sp.MemoryType.read_back)]
        yield way("upload to readback memory", *hosted, self.wait)

    def structure(self, kind, geometry):
        """One that has been built, and a function that records its build."""
        about = sp.AccelerationStructureBuildDesc({"inputs": [geometry]})
        sizes = self.device.get_acceleration_structure_sizes(about)
        made = self.device.create_acceleration_structure(kind, sizes.acceleration_structure_size)
        scratch = self.device.create_buffer(size=sizes.scratch_size, usage=sp.BufferUsage.unordered_access)

        def build(encoder):
            encoder.build_acceleration_structure(about, made, None, scratch)

        self.submit(build)
        return made, build

    def tracer(self, job):
        """Functions that record a build from transforms and some traces, and the buffer that those write.

        Its own list of instances takes a Python object for each, so numpy packs them in Vulkan's layout.
        """
        if not self.device.has_feature(sp.Feature.ray_tracing):
            raise Unavailable("the device has no ray tracing")
        inputs, kinds = sp.BufferUsage.acceleration_structure_build_input, sp.AccelerationStructureKind
        triangles = {"vertex_buffers": [self.buffer(CORNERS, inputs)], "vertex_count": 3, "vertex_stride": 12}
        triangles |= {"vertex_format": sp.Format.rgb32_float, "flags": sp.AccelerationStructureGeometryFlags.opaque}
        blas, _ = self.structure(kinds.bottom_level, sp.AccelerationStructureBuildInputTriangles(triangles))
        listed = self.device.create_acceleration_structure_instance_list(1)
        listed.write(0, {"instance_mask": 255, "acceleration_structure": blas.handle})
        instances = np.repeat(listed.buffer().to_numpy().view(INSTANCE), len(job.first))
        instances["transform"] = job.first
        buffer = self.buffer(instances.view(np.uint8), inputs | sp.BufferUsage.copy_destination)
        about = {"instance_buffer": buffer, "instance_stride": 64, "instance_count": len(instances)}
        scene, build = self.structure(kinds.top_level, sp.AccelerationStructureBuildInputInstances(about))

        program, target = self.program(PROBE), self.buffer(np.zeros(PROBED**2, np.uint32))
        group = sp.HitGroupDesc(hit_group_name="group", closest_hit_entry_point="hit")
        pipeline = self.device.create_ray_tracing_pipeline(program, [group], 1, 4)
        table = self.device.create_shader_table(program, ["raygen"], ["miss"], ["group"])
        root, size = self.root(program, scene=scene, target=target), sp.uint3(PROBED, PROBED, 1)
        factor, self.blas = sp.ShaderCursor(root)["times"], blas

        def rebuild(encoder):
            instances["transform"] = job.transforms
            encoder.upload_buffer_data(buffer, 0, instances.view(np.uint8))
            build(encoder)

        def trace(encoder):
            with encoder.begin_ray_tracing_pass() as p:
                p.bind_pipeline(pipeline, table, root)
                for times in range(1, job.count + 1):
                    factor.write(times)
                    p.dispatch_rays(0, size)

        return rebuild, trace, target

    def tlas(self, job):
        rebuild, trace, target = self.tracer(job)
        yield Way("packed by numpy", lambda: self.submit(rebuild), lambda _: self.submit(trace) or target.to_numpy())

    def traces(self, job):
        _, trace, target = self.tracer(job)
        yield Way("one pass and root object", lambda: self.submit(trace), lambda _: target.to_numpy())
