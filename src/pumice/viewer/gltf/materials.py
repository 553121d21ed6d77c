"""glTF materials, with their textures and samplers."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pumice.viewer.gltf.accessors import Accessors
from pumice.viewer.gltf.document import Document
from pumice.viewer.gltf.extensions import IMAGES, SPECULAR_GLOSSINESS
from pumice.viewer.gltf.values import Json, color, extension, natural, need, numbers
from pumice.viewer.scene import Array, Map, Material, Picture

WRAPS = {33071: "clamp_to_edge", 33648: "mirrored_repeat", 10497: "repeat"}
FILTERS = {  # within a mip, and between mips
    9728: ("nearest", None),
    9729: ("linear", None),
    9984: ("nearest", "nearest"),
    9985: ("linear", "nearest"),
    9986: ("nearest", "linear"),
    9987: ("linear", "linear"),
}


class Placement(NamedTuple):
    """Where a map lies on a mesh: `attribute @ matrix + offset`."""

    attribute: str
    matrix: Array
    offset: tuple[float, ...]


class Materials:
    """Reads each material and each image once, and only if something uses it."""

    def __init__(self, document: Document, accessors: Accessors) -> None:
        self._document, self._accessors = document, accessors
        self._materials: dict[int | None, tuple[Material, dict[str, Placement]]] = {None: (Material(metallic=1), {})}
        self._sources: dict[int, Path | bytes] = {}
        self._pictures: dict[tuple[Path | bytes, bool], Picture] = {}

    def __getitem__(self, index: int | None) -> tuple[Material, dict[str, Placement]]:
        if index not in self._materials:
            self._materials[index] = self._materials[None]
            with self._document.optional("material"), self._document.entry("materials", index) as entry:
                self._materials[index] = self._material(entry)
        return self._materials[index]

    def _material(self, entry: Json) -> tuple[Material, dict[str, Placement]]:
        material = Material(
            double_sided=bool(entry.get("doubleSided")), unlit="KHR_materials_unlit" in entry.get("extensions", {})
        )
        references = self._surface(entry, material)
        references |= {slot: entry.get(f"{slot}Texture") for slot in ("normal", "occlusion", "emissive")}
        with self._document.optional("alphaMode"):
            mode = entry.get("alphaMode", "OPAQUE").upper()
            need(mode in ("OPAQUE", "MASK", "BLEND"), "it is unknown")
            material.blend, material.cutoff = mode == "BLEND", numbers(entry, "alphaCutoff", 0.5)[0] * (mode == "MASK")
        with self._document.optional("material factor"):
            (strength,) = numbers(extension(entry, "KHR_materials_emissive_strength"), "emissiveStrength", 1)
            emissive = color(entry, "emissiveFactor", 0, 0, 0)
            material.emissive = tuple(min(max(strength * part, 0), 1e4) for part in emissive)
            (material.normal_scale,) = numbers(entry.get("normalTexture", {}), "scale", 1)
            (material.occlusion_strength,) = numbers(entry.get("occlusionTexture", {}), "strength", 1)
        placements = {}
        for slot, reference in references.items():
            srgb = slot in ("color", "emissive") or (slot == "surface" and material.specular_glossiness)
            with self._document.optional("texture"):
                if reference and (map := self._map(reference["index"], srgb)):
                    material.maps[slot], placements[slot] = map, _placement(reference)
        return material, placements

    def _surface(self, entry: Json, material: Material) -> dict[str, Json | None]:
        """Sets the factors of either model of a surface, and gives its two textures."""
        if SPECULAR_GLOSSINESS in entry.get("extensions", {}):
            pbr, material.specular_glossiness = extension(entry, SPECULAR_GLOSSINESS), True
            with self._document.optional("material factor"):
                material.color = color(pbr, "diffuseFactor", 1, 1, 1, 1)
                material.specular = color(pbr, "specularFactor", 1, 1, 1)
                material.roughness = 1 - numbers(pbr, "glossinessFactor", 1)[0]
            return {"color": pbr.get("diffuseTexture"), "surface": pbr.get("specularGlossinessTexture")}
        pbr = entry.get("pbrMetallicRoughness") or {}  # PHP and Lua write an empty object as []
        with self._document.optional("material factor"):
            material.color = color(pbr, "baseColorFactor", 1, 1, 1, 1)
            (material.metallic,) = numbers(pbr, "metallicFactor", 1)
            (material.roughness,) = numbers(pbr, "roughnessFactor", 1)
        return {"color": pbr.get("baseColorTexture"), "surface": pbr.get("metallicRoughnessTexture")}

    def _map(self, index: int, srgb: bool) -> Map | None:
        document = self._document
        with document.entry("textures", index) as texture:
            # The plain source goes first, since it needs no extra package.
            holders = [texture, *(extension(texture, name) for name in IMAGES)]
            sources = [holder["source"] for holder in holders if "source" in holder]
            if not sources:
                return None
            picture = self._picture(sources[0], srgb)
            if "sampler" in texture:
                with document.optional("sampler"), document.entry("samplers", texture["sampler"]) as sampler:
                    return Map(picture, _sampler(sampler))
            return Map(picture, _sampler({}))

    def _picture(self, index: int, srgb: bool) -> Picture:
        """Images with the same file or the same bytes are one picture."""
        document = self._document
        if index not in self._sources:
            with document.entry("images", index) as image:
                if "bufferView" in image:
                    data, _ = self._accessors.view(image["bufferView"])
                    document.budget.spend(len(data) // 4)
                    self._sources[index] = bytes(data)
                else:
                    self._sources[index] = document.resolve(image["uri"])
        name, source = f"{document.path.name} images[{index}]", self._sources[index]
        return self._pictures.setdefault((source, srgb), Picture(name, source, srgb, upright=False))


def _sampler(entry: Json) -> dict[str, Any]:
    magnify, _ = FILTERS[entry.get("magFilter") or 9729]  # exporters write 0 for no choice
    minify, between = FILTERS[entry.get("minFilter") or 9987]
    return {
        "filter": (magnify, minify),
        "mip_filter": between or "nearest",
        "max_lod": None if between else 0.25,  # Vulkan's way to minify without mips
        "address": (WRAPS[entry.get("wrapS") or 10497], WRAPS[entry.get("wrapT") or 10497], "repeat"),
    }


def _placement(reference: Json) -> Placement:
    transform = extension(reference, "KHR_texture_transform")
    (angle,) = numbers(transform, "rotation", 0)
    cos, sin = math.cos(angle), math.sin(angle)
    return Placement(
        attribute=f"TEXCOORD_{natural(transform, 'texCoord', natural(reference, 'texCoord', 0))}",
        matrix=np.diag(numbers(transform, "scale", 1, 1)) @ np.array([[cos, -sin], [sin, cos]]),
        offset=numbers(transform, "offset", 0, 0),
    )
