"""glTF materials, with their textures and samplers."""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.viewer.gltf.document import IMAGE_EXTENSIONS, Document, Json, extension, natural, need, numbers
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

    def __init__(self, document: Document) -> None:
        self._document = document
        self._materials: dict[int | None, tuple[Material, dict[str, Placement]]] = {None: (Material(metallic=1), {})}
        self._pictures: dict[tuple[int, bool], Picture] = {}

    def __getitem__(self, index: int | None) -> tuple[Material, dict[str, Placement]]:
        if index not in self._materials:
            with self._document.entry("materials", index) as entry:
                self._materials[index] = self._material(entry)
        return self._materials[index]

    def _material(self, entry: Json) -> tuple[Material, dict[str, Placement]]:
        pbr = entry.get("pbrMetallicRoughness", {})
        mode = entry.get("alphaMode", "OPAQUE")
        need(mode in ("OPAQUE", "MASK", "BLEND"), f"its alphaMode is {mode!r}")
        (strength,) = numbers(extension(entry, "KHR_materials_emissive_strength"), "emissiveStrength", 1)
        material = Material(
            color=numbers(pbr, "baseColorFactor", 1, 1, 1, 1),
            emissive=tuple(min(strength * part, 1e4) for part in numbers(entry, "emissiveFactor", 0, 0, 0)),
            metallic=numbers(pbr, "metallicFactor", 1)[0],
            roughness=numbers(pbr, "roughnessFactor", 1)[0],
            normal_scale=numbers(entry.get("normalTexture", {}), "scale", 1)[0],
            occlusion_strength=numbers(entry.get("occlusionTexture", {}), "strength", 1)[0],
            cutoff=numbers(entry, "alphaCutoff", 0.5)[0] if mode == "MASK" else 0,
            blend=mode == "BLEND",
            double_sided=bool(entry.get("doubleSided")),
            unlit="KHR_materials_unlit" in entry.get("extensions", {}),
        )
        references = {
            "color": pbr.get("baseColorTexture"),
            "surface": pbr.get("metallicRoughnessTexture"),
            "normal": entry.get("normalTexture"),
            "occlusion": entry.get("occlusionTexture"),
            "emissive": entry.get("emissiveTexture"),
        }
        placements = {}
        for slot, reference in references.items():
            if reference and (map := self._map(reference["index"], srgb=slot in ("color", "emissive"))):
                material.maps[slot], placements[slot] = map, _placement(reference)
        return material, placements

    def _map(self, index: int, srgb: bool) -> Map | None:
        with self._document.entry("textures", index) as texture:
            # The plain source goes first, since it needs no extra package.
            holders = [texture, *(extension(texture, name) for name in IMAGE_EXTENSIONS)]
            sources = [holder["source"] for holder in holders if "source" in holder]
            if not sources:
                return None
            picture = self._picture(sources[0], srgb)
            if "sampler" not in texture:
                return Map(picture, _sampler({}))
            with self._document.entry("samplers", texture["sampler"]) as sampler:
                return Map(picture, _sampler(sampler))

    def _picture(self, index: int, srgb: bool) -> Picture:
        document = self._document
        with document.entry("images", index) as image:
            if (index, srgb) not in self._pictures:
                source = (
                    document.resolve(image["uri"]) if "uri" in image else bytes(document.view(image["bufferView"])[0])
                )
                self._pictures[index, srgb] = Picture(f"{document.path.name} images[{index}]", source, srgb)
            return self._pictures[index, srgb]


def _sampler(entry: Json) -> dict[str, Any]:
    magnify, _ = FILTERS[entry.get("magFilter", 9729)]
    minify, between = FILTERS[entry.get("minFilter", 9987)]
    return {
        "filter": (magnify, minify),
        "mip_filter": between or "nearest",
        "max_lod": None if between else 0.25,  # Vulkan's way to minify without mips
        "address": (WRAPS[entry.get("wrapS", 10497)], WRAPS[entry.get("wrapT", 10497)], "repeat"),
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
