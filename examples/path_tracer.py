"""Traces paths through a ring of textured balls and a rippling drop of gold: `path_tracer.py [WIDTH [SAMPLES]]`.

The textures are a table, which each hit indexes. A compute shader moves the drop's vertices, and its BLAS is refitted.
The TLAS then follows by itself.
"""

import sys

import numpy as np

import pumice

WIDTH, SAMPLES = (int(word) for word in (sys.argv[1:] + ["800", "48"][len(sys.argv) - 1 :]))
FRAMES, SIDE = 3, 96  # the ball is a grid of so many squares each way
MATTE, GLOSSY, METAL, GLASS = range(4)

SHARED = """#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_nonuniform_qualifier : require
struct Vertex { vec4 position, normal; };  // the last numbers of the two are u and v
struct Surface { vec3 normal, color; float distance; uint finish; };
"""
RAYGEN = """
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1, rgba32f) uniform image2D picture;
layout(push_constant) uniform Camera { mat4 camera; uint samples; };
layout(location = 0) rayPayloadEXT Surface surface;
const vec3 SUN = normalize(vec3(-0.75, 0.55, 0.25));
uint seed;

float random() {
    seed = seed * 747796405u + 2891336453u;
    uint word = (seed >> (seed >> 28) + 4 ^ seed) * 277803737u;
    return (word >> 22 ^ word) / 4294967296.0;
}
vec3 anywhere() {
    float z = 2 * random() - 1, angle = 6.2831853 * random();
    return vec3(sqrt(1 - z * z) * vec2(cos(angle), sin(angle)), z);
}
vec3 sky(vec3 ray) {
    vec3 light = mix(vec3(0.9, 0.55, 0.4), vec3(0.04, 0.13, 0.42), sqrt(smoothstep(0, 0.3, ray.y)));
    vec2 above = 1.5 * ray.xz / (abs(ray.y) + 0.15);
    for (int i = 1; i < 4; i++) above += sin(i * 1.3 * above.yx + i) / (i + 1);
    float cloud = smoothstep(0.1, 0.7, sin(above.x) * sin(above.y)) * smoothstep(0.1, 0.45, ray.y);
    return mix(light, vec3(1.2, 1, 0.85), cloud) + vec3(1.5, 1, 0.5) * pow(max(dot(ray, SUN), 0), 10);
}
bool hits(vec3 from, vec3 ray, uint flags) {
    surface.distance = 1;
    traceRayEXT(scene, flags, 255, 0, 0, 0, from, 1e-3, ray, 1e4, 0);
    return surface.distance > 0;
}
vec3 follow(vec3 at, vec3 ray, float choice) {
    vec3 light = vec3(0), share = vec3(1);
    for (int bounce = 0; bounce < 7; bounce++, choice = random()) {
        if (!hits(at, ray, 0)) return light + share * sky(ray);
        Surface s = surface;
        at += s.distance * ray;
        bool inside = dot(s.normal, ray) > 0;
        vec3 normal = inside ? -s.normal : s.normal, bent = refract(ray, normal, inside ? 1.5 : 1 / 1.5);
        float fresnel = 0.04 + 0.96 * pow(max(1 + dot(ray, normal), 0), 5);
        if (s.finish == 2) {
            share *= mix(s.color, vec3(1), fresnel);
            ray = normalize(reflect(ray, normal) + 0.01 * anywhere());
        } else if (s.finish != 0 && (choice < fresnel || (s.finish == 3 && bent == vec3(0)))) {
            ray = reflect(ray, normal);
        } else if (s.finish == 3) {
            share *= s.color;
            ray = bent;
        } else {
            share *= s.color;
            vec3 sun = normalize(SUN + 0.06 * anywhere());
            uint shadow = gl_RayFlagsTerminateOnFirstHitEXT | gl_RayFlagsSkipClosestHitShaderEXT;
            if (dot(sun, normal) > 0 && !hits(at, sun, shadow)) light += share * vec3(1.9, 1.6, 1.2) * dot(sun, normal);
            ray = normalize(normal + 0.999 * anywhere());
        }
    }
    return light;
}
void main() {
    vec2 size = gl_LaunchSizeEXT.xy;
    seed = (gl_LaunchIDEXT.x * 1973 + gl_LaunchIDEXT.y * 9277) * 26699u + gl_LaunchIDEXT.y;
    vec3 light = vec3(0);
    for (uint i = 0; i < samples; i++) {
        vec2 place = (gl_LaunchIDEXT.xy + vec2(random(), random()) - size / 2) / size.x;
        vec3 lens = vec3(0.05 * anywhere().xy, 0), focus = 8.2 * vec3(0.8 * place.x, -0.8 * place.y, -1);
        vec3 ray = mat3(camera) * normalize(focus - lens);
        light += follow((camera * vec4(lens, 1)).xyz, ray, (i + random()) / samples) / samples;
    }
    light *= 0.7;
    vec3 filmic = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14);
    imageStore(picture, ivec2(gl_LaunchIDEXT.xy), vec4(filmic, 1));
}
"""
MISS = """
layout(location = 0) rayPayloadInEXT Surface surface;
void main() { surface.distance = 0; }
"""
HIT = """
struct Material { uint first_vertex, texture, finish; float repeats; };
layout(binding = 2) readonly buffer Vertices { Vertex vertices[]; };
layout(binding = 3) readonly buffer Indices { uint indices[]; };
layout(binding = 4) readonly buffer Materials { Material materials[]; };
layout(binding = 5) uniform sampler2D textures[];
layout(location = 0) rayPayloadInEXT Surface surface;
hitAttributeEXT vec2 weights;
void main() {
    Material material = materials[gl_InstanceCustomIndexEXT];
    Vertex mixed = Vertex(vec4(0), vec4(0));
    for (int i = 0; i < 3; i++) {
        Vertex corner = vertices[material.first_vertex + indices[3 * gl_PrimitiveID + i]];
        float weight = vec3(1 - weights.x - weights.y, weights)[i];
        mixed = Vertex(mixed.position + weight * corner.position, mixed.normal + weight * corner.normal);
    }
    vec2 uv = material.repeats * vec2(mixed.position.w, mixed.normal.w);
    vec3 color = textureLod(textures[nonuniformEXT(material.texture)], uv, 0).rgb;
    surface = Surface(normalize(vec3(mixed.normal.xyz * gl_WorldToObjectEXT)), color, gl_HitTEXT, material.finish);
}
"""
RIPPLE = """#version 450
layout(local_size_x = 64) in;
struct Vertex { vec4 position, normal; };
layout(binding = 0) readonly buffer Ball { Vertex ball[]; };
layout(binding = 1) writeonly buffer Drop { Vertex drop[]; };
layout(push_constant) uniform Clock { float time; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= ball.length()) return;
    vec3 n = ball[i].normal.xyz, phase = 4.5 * n + time * vec3(1, 1.3, 0.8), s = sin(phase);
    float radius = 1 + 0.22 * s.x * s.y * s.z;
    vec3 slope = 0.22 * 4.5 * cos(phase) * s.yzx * s.zxy;
    vec3 normal = normalize(radius * n - slope + dot(slope, n) * n);
    drop[i] = Vertex(vec4(radius * n, ball[i].position.w), vec4(normal, ball[i].normal.w));
}
"""

# Three meshes on one grid, so that they share their indices: a floor, a ball, and the drop. Each starts at 256 bytes.
v, u = np.mgrid[0 : 1 : (SIDE + 1) * 1j, 0 : 1 : (SIDE + 1) * 1j].reshape(2, -1)
COUNT = -(-len(u) // 8) * 8
ball = np.stack(
    [np.sin(np.pi * v) * np.cos(2 * np.pi * u), np.cos(np.pi * v), np.sin(np.pi * v) * np.sin(2 * np.pi * u)]
)
meshes = np.zeros((3, COUNT, 8), "f4")
meshes[0, : len(u)] = np.transpose([2 * u - 1, 0 * u, 2 * v - 1, u, 0 * u, 0 * u + 1, 0 * u, v])
meshes[1:, : len(u)] = np.transpose([*ball, u, *ball, v])
corner = (np.arange(SIDE)[:, None] * (SIDE + 1) + np.arange(SIDE)).ravel()
triangles = (corner[:, None] + [0, 1, SIDE + 1, 1, SIDE + 2, SIDE + 1]).astype("u4").reshape(-1, 3)


def paint(pattern, first, second):
    """A texture that goes from one sRGB colour to another where the pattern goes through 0."""
    share = np.clip(0.5 + 12 * pattern, 0, 1)[..., None]
    return np.uint8(np.multiply(first, 1 - share) + np.multiply(second, share))


def placed(scale, where, tilt=0.0):
    c, s = scale * np.cos(tilt), scale * np.sin(tilt)
    return np.c_[[[c, -s, 0], [s, c, 0], [0, 0, scale]], where]


y, x = np.mgrid[0 : 2 * np.pi : 256j, 0 : 2 * np.pi : 256j]
PATTERNS = [np.sin(4 * y), np.sin(8 * x) * np.sin(4 * y), np.cos(10 * x) + np.cos(5 * y) - 1.1, np.sin(3 * x + 4 * y)]
COLORS = [(205, 45, 40), (20, 105, 170), (240, 160, 20), (25, 135, 105), (125, 60, 150), (235, 95, 35), (30, 40, 60)]
eye, back = (0, 2.1, 8.8), (0, np.sin(0.145), np.cos(0.145))
camera = np.r_[np.transpose([(1, 0, 0), np.cross(back, (1, 0, 0)), back, eye]), [(0, 0, 0, 1)]]

with pumice.Device() as gpu:
    vertices, indices = gpu.buffer(meshes.reshape(-1, 8), name="vertices"), gpu.buffer(triangles, name="indices")
    parts = [vertices[32 * COUNT * part : 32 * COUNT * (part + 1)] for part in range(3)]
    floor, sphere = (gpu.blas(part, indices, compact=True) for part in parts[:2])
    drop = gpu.blas(parts[2], indices, name="drop")

    textures, repeat = gpu.table(), gpu.sampler(address="repeat")

    def material(part, finish, *colors, pattern=0 * x, repeats=1):
        image = gpu.image(paint(pattern, colors[0], colors[-1]), "r8g8b8a8_srgb")
        return part * COUNT, textures.add((image, repeat)), finish, repeats

    tiles = material(0, GLOSSY, (60, 62, 72), (170, 165, 160), pattern=4 * np.sin(x) * np.sin(y), repeats=300)
    things = [
        (floor, placed(300, (0, 0, 0)), tiles),
        (drop, placed(1.05, (0, 1.4, 0)), material(2, METAL, (255, 205, 120))),
    ]
    for index in range(14):
        angle, radius = (index + 0.45) / 14 * 2 * np.pi, 0.36 + 0.05 * (index * 2 % 3)
        look = material(1, GLOSSY, (240, 235, 225), COLORS[index % 7], pattern=PATTERNS[index % 4] / (1 + index % 2))
        if index % 4 == 3:
            look = material(1, GLASS if index % 8 == 3 else METAL, (240, 248, 245))
        things.append((sphere, placed(radius, (2.5 * np.cos(angle), radius, 2.3 * np.sin(angle)), index), look))
    blases, transforms, looks = zip(*things, strict=True)
    scene = gpu.tlas(blases, transforms, name="scene")

    picture = gpu.image((WIDTH, WIDTH * 9 // 16), "r32g32b32a32_sfloat")
    ripple = gpu.compute(RIPPLE).bind(Ball=parts[1], Drop=parts[2])
    tracer = gpu.ray_tracing(SHARED + RAYGEN, miss=[SHARED + MISS], hit=[SHARED + HIT]).bind(
        scene=scene,
        picture=picture,
        textures=textures,
        Vertices=vertices,
        Indices=indices,
        Materials=gpu.buffer(np.array(list(looks), "u4, u4, u4, f4")),
    )
    for frame in gpu.frames(count=FRAMES):
        with gpu.commands() as cmd:
            cmd.dispatch(ripple, threads=COUNT, push={"time": 0.4 * frame.index})
            cmd.build(drop, refit=True)
            cmd.trace_rays(tracer, picture.size, push=(camera, SAMPLES if frame.index == FRAMES - 1 else 1))
    picture.save("path_tracer.png")
