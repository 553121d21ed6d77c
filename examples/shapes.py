"""The scene that the editor and the dataset renderer share: shapes on a floor, drawn to colour, depth and ids."""

import numpy as np

import pumice

VERTEX = """#version 450
layout(location = 0) in vec3 direction;
layout(location = 1) in vec3 position;
layout(location = 2) in vec3 color;
layout(location = 3) in vec3 size;
layout(location = 4) in float roundness;
layout(location = 0) out vec3 place;
layout(location = 1) out vec3 tint;
layout(location = 2) flat out uint shape;
layout(push_constant) uniform View { mat4 matrix; uint selected; bool lit; };
void main() {
    place = position + size * mix(direction, normalize(direction), roundness);
    gl_Position = matrix * vec4(place, 1);
    shape = gl_InstanceIndex + 1;
    tint = pow(shape == selected ? mix(color, vec3(1), 0.35) : color, vec3(2.2));
}
"""
FRAGMENT = """#version 450
layout(location = 0) in vec3 place;
layout(location = 1) in vec3 tint;
layout(location = 2) flat in uint shape;
layout(location = 0) out vec4 result;
layout(location = 1) out uint id;
layout(push_constant) uniform View { mat4 matrix; uint selected; bool lit; };
void main() {
    vec3 normal = normalize(cross(dFdy(place), dFdx(place)));
    result = vec4(lit ? tint * (0.2 + 0.8 * max(dot(normal, vec3(0.36, 0.8, 0.48)), 0)) : tint, 1);
    id = shape;
}
"""
SHAPE = np.dtype([("position", "f4", 3), ("color", "f4", 3), ("size", "f4", 3), ("roundness", "f4")])
SKY, NEAR, FAR = (0.02, 0.03, 0.05, 1), 0.5, 50


def cube(cells=6):
    """The triangles of a cube from -1 to 1, with each face cut into a grid so that it can be rounded."""
    corners = np.mgrid[:cells, :cells].reshape(2, -1, 1) + np.array([[0, 1, 1, 0, 1, 0], [0, 0, 1, 0, 1, 1]])[:, None]
    face = np.c_[corners.reshape(2, -1).T * 2 / cells - 1, np.ones(6 * cells**2)]
    return np.concatenate([side * np.roll(face, axis, 1) for axis in range(3) for side in (1, -1)], dtype=np.float32)


class Scene:
    def __init__(self, gpu):
        self.names = ["Floor", "Box", "Ball", "Pebble"]
        self.shapes = np.array(
            [
                ((0, -1.1, 0), (0.55, 0.55, 0.55), (4, 0.1, 4), 0),
                ((-2.2, -0.2, 0), (0.9, 0.35, 0.25), (0.8, 0.8, 0.8), 0),
                ((0, 0, 0), (0.35, 0.8, 0.35), (1, 1, 1), 1),
                ((2.2, -0.4, 0), (0.25, 0.5, 0.95), (0.8, 0.6, 0.8), 0.7),
            ],
            SHAPE,
        )
        self.yaw, self.pitch, self.distance = 0.3, 0.45, 9.0
        self.gpu, self.color = gpu, None
        self.mesh, self.instances = gpu.buffer(cube()), gpu.buffer(self.shapes)
        self.solid, self.wires = gpu.graphics(VERTEX, FRAGMENT), None

    def camera(self, size):
        """From the world to clip space. It looks at the origin."""
        back = np.array([np.sin(self.yaw), np.tan(self.pitch), np.cos(self.yaw)]) * np.cos(self.pitch)
        right = np.array([np.cos(self.yaw), 0, -np.sin(self.yaw)])
        ahead = np.r_[-back, self.distance]
        depth = FAR / (FAR - NEAR) * (ahead - (0, 0, 0, NEAR))
        return np.array(
            [np.r_[2.2 * size[1] / size[0] * right, 0], np.r_[2.2 * np.cross(right, back), 0], depth, ahead]
        )

    def draw(self, cmd, size, selected=0, wireframe=False):
        """Fills `color`, `depth` and `ids`. A shape's id is its index plus 1, and the sky's is 0."""
        if self.color is None or self.color.size != size:
            self.color, self.ids, self.depth = (
                self.gpu.image(size, f) for f in ("r8g8b8a8_srgb", "r32_uint", "d32_sfloat")
            )
        cmd.write(self.instances, self.shapes)
        view = {"matrix": self.camera(size), "selected": selected}
        self.render(cmd, self.solid, [SKY, 0], view | {"lit": True})
        if wireframe:  # the ids stay solid, so that a shape can be picked between its lines
            keep_ids = [None, pumice.Blend(write="")]
            self.wires = self.wires or self.gpu.graphics(VERTEX, FRAGMENT, polygon="line", blend=keep_ids)
            self.render(cmd, self.wires, [SKY, None], view | {"lit": False})

    def render(self, cmd, pipeline, clear, view):
        with cmd.render([self.color, self.ids], self.depth, clear=clear, clear_depth=1) as p:
            vertices, shapes = self.mesh.shape[0], len(self.shapes)
            p.draw(pipeline, vertices, vertices=self.mesh, instances=shapes, per_instance=self.instances, push=view)
