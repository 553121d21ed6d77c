"""Which extensions the viewer follows, and which it can do without."""

import re

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
IMAGES = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds", "KHR_texture_basisu")  # Basis needs an extra
SPECULAR_GLOSSINESS = "KHR_materials_pbrSpecularGlossiness"
FOLLOWED = {
    DRACO,
    *MESHOPT,
    *IMAGES,
    SPECULAR_GLOSSINESS,
    "EXT_mesh_gpu_instancing",
    "KHR_materials_emissive_strength",
    "KHR_materials_unlit",
    "KHR_mesh_quantization",
    "KHR_node_visibility",
    "KHR_texture_transform",
}

# Extensions are named for what they extend. With one of these words, the shapes are right without it.
DISPENSABLE = re.compile(
    "materials?|lights?|lightmap|textures?|techniques?|shaders?|blend|packing|environment|displaymapping|outline|edge"
    "|style|cameras?|animations?|articulations|audio|sound|physics|collision|implicit|interactivity|hoverability"
    "|selectability|xmp|metadata|features|bim|lod|manifold|rtc|stk|godot|moz|omi|vrmc?"
)


def is_dispensable(name: str) -> bool:
    return any(map(DISPENSABLE.fullmatch, name.lower().split("_")))
