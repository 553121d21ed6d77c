"""Draws a scene: shadow maps, a multisampled HDR pass, bloom, tone mapping and a scaling blit.

Every pass here reads what an earlier one wrote, and none of them says so. Pumice derives the barriers.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import pumice
from pumice.viewer.camera import cube_projections, light_projection
from pumice.viewer.scene import SLOTS, Array, Material, Mesh, Picture, Scene, Shape

SHADERS = Path(__file__).parent / "shaders"
HDR = "r16g16b16a16_sfloat"
SOLID = 0.99  # alpha
SKY_SHADOWS = 16  # as in scene.frag


@dataclass(eq=False)
class Group:
    """Shapes that differ only in their transforms."""

    mesh: Mesh
    material: Material
    mirrored: bool
    casts_shadow: bool
    transforms: Array


class Renderer:
    def __init__(self, gpu: pumice.Device, scene: Scene, supersample: float) -> None:
        self.gpu, self.scene, self.supersample = gpu, scene, supersample
        self.groups = _grouped([*scene.shapes, *_solid_parts(scene.shapes)])
        meshes = dict.fromkeys(group.mesh for group in self.groups)
        self.buffers = {mesh: (gpu.buffer(mesh.vertices), gpu.buffer(mesh.indices)) for mesh in meshes}
        self.images: dict[Picture, pumice.View] = {}
        self.blank = gpu.image((1, 1), "r8g8b8a8_unorm", name="blank")
        holey = (group.material for group in self.groups if _has_holes(group.material))
        self.cutouts = {material.maps["color"].picture for material in holey if "color" in material.maps}
        self.pipelines: dict[object, pumice.Pipeline] = {}

        self.sky = _sky(gpu)
        self.sun_shadow = gpu.image((2048, 2048), "d16_unorm", name="sun shadow")
        self.sky_shadows = gpu.image((256, 256), "d16_unorm", layers=SKY_SHADOWS, name="sky shadows")
        self.lamp_shadow = gpu.image((1024, 1024), "d16_unorm", cube=True, name="lamp shadow")
        self.sun_matrix = light_projection(scene.lighting.sun_direction, scene.radius)
        self.sky_matrices = [light_projection(_sky_direction(i), scene.radius) for i in range(SKY_SHADOWS)]
        self.shadows_stale = True
        self.canvas: Canvas | None = None

    def add_image(self, picture: Picture, image: pumice.View) -> None:
        """Uses a picture from the next frame on. Until then its materials do without."""
        self.images[picture] = image
        self.shadows_stale |= picture in self.cutouts

    def draw(self, cmd: pumice.Commands, output: pumice.Image) -> None:
        width, height = output.size[:2]
        size = max(round(width * self.supersample), 1), max(round(height * self.supersample), 1)
        if self.canvas is None or self.canvas.size != size:
            self.canvas = Canvas(self.gpu, size)
        if self.shadows_stale:  # lights and shapes stand still
            for depth, matrix in self._shadow_maps():
                self._draw_shadow(cmd, depth, matrix)
            self.shadows_stale = False
        self._draw_scene(cmd, self.canvas, width / height)
        self.canvas.finish(cmd, self.scene)
        cmd.blit(self.canvas.hdr, output)

    def _shadow_maps(self) -> Iterator[tuple[pumice.View, Array]]:
        yield self.sun_shadow, self.sun_matrix
        for layer, matrix in enumerate(self.sky_matrices):
            yield self.sky_shadows.view(layer=layer), matrix
        if any(self.scene.lighting.lamp_color):
            for face, matrix in enumerate(cube_projections(self.scene.lighting.lamp_position)):
                yield self.lamp_shadow.view(layer=face), matrix

    def _draw_shadow(self, cmd: pumice.Commands, depth: pumice.View, matrix: Array) -> None:
        casters = [group for group in self.groups if group.casts_shadow]
        with cmd.render(depth=depth, clear_depth=1, name="shadow") as p:
            if casters:  # or no pipeline declares the block
                p.uniforms(light=matrix)
            for group in casters:
                if _has_holes(group.material):
                    holey = self._pipeline(group, "shadow.vert", "shadow.frag")
                    p.uniforms(material=self._material_block(group.material))
                    self._draw_group(p, group, holey.bind(color_map=self._map(group.material, "color")))
                else:
                    self._draw_group(p, group, self._pipeline(group, "shadow.vert"))

    def _draw_scene(self, cmd: pumice.Commands, canvas: Canvas, aspect: float) -> None:
        camera = self.scene.camera
        eye = camera.eye

        def order(group: Group) -> tuple[bool, float]:
            """Opaque shapes as they come, then blended ones from back to front."""
            if not group.material.blend:
                return False, 0
            return True, -math.dist(eye, group.transforms[0, :3] @ group.mesh.centre)

        with cmd.render(
            canvas.samples, canvas.depth, clear=(0, 0, 0, 0), clear_depth=0, resolve=canvas.hdr, name="scene"
        ) as p:
            p.uniforms(
                camera={"to_clip": camera.view_projection(aspect), "eye": eye},
                lighting=vars(self.scene.lighting),
                shadows={"sun": self.sun_matrix, "sky": np.array(self.sky_matrices), "radius": self.scene.radius},
            )
            for group in sorted(self.groups, key=order):
                p.uniforms(material=self._material_block(group.material))
                self._draw_group(p, group, self._bind(group))

    def _draw_group(self, p: pumice.Pass, group: Group, bindings: pumice.Bindings | pumice.Pipeline) -> None:
        vertices, indices = self.buffers[group.mesh]
        p.draw_each(bindings, len(group.mesh.indices), push=group.transforms, vertices=vertices, indices=indices)

    def _pipeline(self, group: Group, *shaders: str, **state: Any) -> pumice.Pipeline:
        state["topology"] = group.mesh.topology
        state["cull"] = None if group.material.double_sided else "back"
        state["front_face"] = "clockwise" if group.mirrored else "counter_clockwise"
        key = *shaders, *state.values()
        if key not in self.pipelines:
            self.pipelines[key] = self.gpu.graphics(*(SHADERS / f"{shader}.spv" for shader in shaders), **state)
        return self.pipelines[key]

    def _bind(self, group: Group) -> pumice.Bindings:
        material = group.material
        state = {"blend": "premultiplied", "depth_write": False} if material.blend else {}
        compare = self.gpu.sampler(compare="less_or_equal", address="clamp_to_border", border="opaque_white")
        return self._pipeline(group, "scene.vert", "scene.frag", depth_test="greater_or_equal", **state).bind(
            sun_shadow=(self.sun_shadow, compare),
            sky_shadows=(self.sky_shadows, compare),
            lamp_shadow=(self.lamp_shadow, self.gpu.sampler(compare="less_or_equal")),
            sky=self.sky,
            **{f"{slot}_map": self._map(material, slot) for slot in SLOTS},
        )

    def _map(self, material: Material, slot: str) -> pumice.Image | tuple[pumice.View, pumice.Sampler]:
        map = material.maps.get(slot)
        if map is None or map.picture not in self.images:
            return self.blank
        image = self.images[map.picture]
        if slot == "normal" and image.swizzle == "rrrg":  # how Basis and grey-and-alpha pictures hold x and y
            image = image.view(swizzle="ra01")
        return image, self.gpu.sampler(**map.sampler)

    def _material_block(self, material: Material) -> dict[str, object]:
        present = sum(1 << SLOTS.index(slot) for slot, map in material.maps.items() if map.picture in self.images)
        block = {name: value for name, value in vars(material).items() if name not in ("maps", "double_sided")}
        if "emissive" in material.maps and material.maps["emissive"].picture not in self.images:
            block["emissive"] = (0, 0, 0)  # or the whole shape would glow while it waits
        normals = self.images.get(material.maps["normal"].picture) if "normal" in material.maps else None
        signed = normals is not None and pumice.formats.info(normals.format).numeric == "snorm"
        return block | {"present": present, "signed_normals": signed}


class Canvas:
    """The images that follow the size of the picture, and the compute passes over them."""

    def __init__(self, gpu: pumice.Device, size: tuple[int, int]) -> None:
        self.size = size
        self.samples = gpu.image(size, HDR, samples=4, name="samples")
        self.depth = gpu.image(size, "d32_sfloat", samples=4, name="depth")
        self.hdr = gpu.image(size, HDR, name="hdr")
        half = max(size[0] // 2, 1), max(size[1] // 2, 1)
        self.bloom = gpu.image(half, HDR, mips=max(min(half).bit_length() - 3, 1), name="bloom")
        self.blur, self.tone = gpu.compute(SHADERS / "bloom.comp.spv"), gpu.compute(SHADERS / "tone.comp.spv")

    def finish(self, cmd: pumice.Commands, scene: Scene) -> None:
        """Blurs the light down the bloom's mips and up again, then tone-maps `hdr` in place."""

        def blur(source: pumice.View, mip: int, keep: float) -> None:
            target = self.bloom.view(mip=mip)
            cmd.dispatch(self.blur.bind(source=source, target=target), threads=target.size, push={"keep": keep})

        for mip in range(self.bloom.mips):
            blur(self.bloom.view(mip=mip - 1) if mip else self.hdr, mip, keep=0)
        for mip in reversed(range(self.bloom.mips - 1)):
            blur(self.bloom.view(mip=mip + 1), mip, keep=0.2)
        tone, (top, bottom) = self.tone.bind(scene=self.hdr, bloom=self.bloom.view(mip=0)), scene.backdrop
        cmd.dispatch(tone, threads=self.size, push={"top": top, "bottom": bottom, "glow": scene.bloom})


def _grouped(shapes: list[Shape]) -> list[Group]:
    groups = defaultdict(list)
    determinants = np.linalg.det(np.array([shape.transform for shape in shapes]))
    for shape, determinant in zip(shapes, determinants, strict=True):
        casts_shadow = shape.casts_shadow and shape.mesh.topology == "triangle_list"
        alone = shape if shape.material.blend else None  # so that it can be sorted
        groups[shape.mesh, shape.material, bool(determinant < 0), casts_shadow, alone].append(shape.transform)
    return [Group(*key[:4], np.array(transforms, np.float32)) for key, transforms in groups.items()]


def _solid_parts(shapes: list[Shape]) -> Iterator[Shape]:
    """Where a blended shape is opaque, it is drawn first with depth. Otherwise its far side would show through."""
    blended = {shape.material for shape in shapes if shape.material.blend and shape.material.color[3] > SOLID}
    solid = {material: replace(material, blend=False, cutoff=SOLID) for material in blended}
    for shape in shapes:
        if shape.material in solid:
            yield replace(shape, material=solid[shape.material], casts_shadow=False)


def _has_holes(material: Material) -> bool:
    return material.blend or material.cutoff > 0


def _sky_direction(index: int) -> tuple[float, float, float]:
    """A golden spiral over the upper half of the sky."""
    height = 0.15 + 0.85 * (index + 0.5) / SKY_SHADOWS
    level = math.sqrt(1 - height * height)
    return level * math.cos(2.4 * index), height, level * math.sin(2.4 * index)


def _sky(gpu: pumice.Device) -> pumice.Image:
    """The cube map that lights the scene. Each mip is blurred for a rougher surface."""
    sky = gpu.image((128, 128), HDR, cube=True, mips=5, name="sky")
    blur = gpu.compute(SHADERS / "sky.comp.spv")
    with gpu.commands() as cmd:
        for mip in range(sky.mips):
            faces, side = sky.view(mip=mip, kind="2d_array"), 128 >> mip
            cmd.dispatch(blur.bind(faces=faces), threads=(side, side, 6), push={"roughness": mip / (sky.mips - 1)})
    return sky
