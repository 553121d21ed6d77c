"""Vulkan's names for what other APIs and libraries call otherwise. They are only suggested, in messages."""

import re

OPTIONS = {
    "mirrored_repeat": "reflect reflection mirror mirrored mirror_repeat symmetric",
    "repeat": "wrap tile periodic",
    "clamp_to_edge": "clamp edge nearest replicate",
    "clamp_to_border": "border constant zero zeros",
    "mirror_clamp_to_edge": "mirror_once mirror_clamp",
    "linear": "bilinear trilinear smooth",
    "nearest": "point",
    "d16_unorm": "depth16 depth16unorm depth_component16",
    "d32_sfloat": "depth depth32 depth32f depth32float depth24 depth24plus depth_component24 depth_component32f",
    "d24_unorm_s8_uint": "depth24plus_stencil8 depth24_stencil8",
    "d32_sfloat_s8_uint": "depth32float_stencil8 depth32f_stencil8",
    "s8_uint": "stencil8",
    "r8g8b8a8_srgb": "srgb srgba8 srgb8_alpha8",
    "a2b10g10r10_unorm_pack32": "rgb10a2unorm rgb10a2_unorm rgb10_a2 r10g10b10a2_unorm",
    "a2b10g10r10_uint_pack32": "rgb10a2uint rgb10a2_uint rgb10_a2ui r10g10b10a2_uint",
    "b10g11r11_ufloat_pack32": "rg11b10ufloat rg11b10float r11f_g11f_b10f r11g11b10_float",
    "e5b9g9r9_ufloat_pack32": "rgb9e5ufloat rgb9_e5",
}
NUMERICS = {"": "unorm", "f": "sfloat", "float": "sfloat", "ui": "uint", "u": "uint", "i": "sint", "unorm_srgb": "srgb"}


def in_vulkan(name: str) -> list[str]:
    """What WebGPU, OpenGL, Direct3D or numpy would mean by the name. Not all of them need exist."""
    name = name[:64].lower().replace("-", "_").removeprefix("gl_").removeprefix("dxgi_format_")
    found = [ours for ours, theirs in OPTIONS.items() if name in theirs.split()]
    if plain := re.fullmatch(r"(r|rg|rgb|rgba|bgr|bgra)(8|16|32|64)?_?([a-z_]*)", name):
        letters, bits, numeric = plain.groups("8")
        found.append(f"{''.join(letter + bits for letter in letters)}_{NUMERICS.get(numeric, numeric)}")
    if block := re.fullmatch(r"(bc\dh?|astc_\d+x\d+)(_rgba?|_rg?)?_?([a-z_]*)", name):
        numeric = NUMERICS.get(block[3], block[3])
        found += [f"{block[1]}{channels}_{numeric}_block" for channels in (block[2] or "", "", "_rgba")]
    return [*found, name.replace("_float", "_sfloat").replace("_unorm_srgb", "_srgb")]
