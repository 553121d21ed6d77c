"""The fixed state of a graphics pipeline, from users' words to Vulkan's numbers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pumice._flag_table import BLEND_FACTORS, BLEND_OPS, CULL_MODES, FRONT_FACES, STENCIL_OPS, TOPOLOGIES
from pumice.arguments import check_bool, check_float, check_int, check_sequence, lowered
from pumice.errors import ShaderError, UnsupportedError, UsageError, choose, shown
from pumice.resources.sampler import COMPARES
from pumice.vulkan.context import Context
from pumice.vulkan.pipelines import Raster

if TYPE_CHECKING:
    from pumice.shaders.module import Module

_TOPOLOGIES, _STENCIL_OPS, _BLEND_OPS = lowered(TOPOLOGIES), lowered(STENCIL_OPS), lowered(BLEND_OPS)
_FACTORS = lowered(BLEND_FACTORS)
_CULL = {"none": 0} | lowered(CULL_MODES)
_FRONT_FACES = lowered(FRONT_FACES)
_POLYGONS = {"fill": 0, "line": 1, "point": 2}


@dataclass(frozen=True)
class Blend:
    """How a fragment's colour joins the attachment's: `op(src × fragment, dst × attachment)`.

    Factors and ops are Vulkan's names in lower case. Those for alpha default to those for colour. The `src1`
    factors take the fragment shader's output with `index = 1`.
    """

    src: str = "one"
    dst: str = "zero"
    op: str = "add"
    src_alpha: str | None = None
    dst_alpha: str | None = None
    op_alpha: str | None = None
    write: str = "rgba"
    """The channels that are written."""
    constant: tuple[float, float, float, float] | None = None
    """The colour of the `constant` factors."""


@dataclass(frozen=True)
class Stencil:
    """The stencil test, and what each outcome does to the stored value. Names are Vulkan's, in lower case."""

    compare: str = "always"
    reference: int = 0
    passed: str = "keep"
    failed: str = "keep"
    depth_failed: str = "keep"
    read_mask: int = 0xFF
    write_mask: int = 0xFF


PRESETS = {
    "alpha": Blend("src_alpha", "one_minus_src_alpha", src_alpha="one"),
    "premultiplied": Blend("one", "one_minus_src_alpha"),
    "add": Blend("one", "one"),
}


def blend_state(blend: Any) -> dict[str, int]:
    """A VkPipelineColorBlendAttachmentState."""
    if isinstance(blend, str):
        blend = choose("blend", blend, PRESETS)
    elif blend is None:
        blend = Blend()
    elif not isinstance(blend, Blend):
        raise TypeError(f"blend takes None, a name such as 'alpha', a pumice.Blend, or a list, not {shown(blend)}.")
    if not isinstance(blend.write, str) or not set(blend.write) <= set("rgba"):
        raise UsageError(f"A Blend's write takes some of the letters 'rgba', not {shown(blend.write)}.")
    equation = {
        "srcColorBlendFactor": choose("src", blend.src, _FACTORS),
        "dstColorBlendFactor": choose("dst", blend.dst, _FACTORS),
        "colorBlendOp": choose("op", blend.op, _BLEND_OPS),
        "srcAlphaBlendFactor": choose("src_alpha", blend.src_alpha or blend.src, _FACTORS),
        "dstAlphaBlendFactor": choose("dst_alpha", blend.dst_alpha or blend.dst, _FACTORS),
        "alphaBlendOp": choose("op_alpha", blend.op_alpha or blend.op, _BLEND_OPS),
    }
    replaces = list(equation.values()) == [_FACTORS["one"], _FACTORS["zero"], _BLEND_OPS["add"]] * 2
    channels = sum(1 << "rgba".index(letter) for letter in set(blend.write))
    return equation | {"blendEnable": not replaces, "colorWriteMask": channels}


def has_factor(blend: dict[str, int], word: str, equations: Sequence[str] = ("Color", "Alpha")) -> bool:
    """Whether a factor of those equations has the word in its name."""
    factors = {blend[f"{side}{equation}BlendFactor"] for side in ("src", "dst") for equation in equations}
    return any(word in name for name, value in _FACTORS.items() if value in factors)


def blend_constant(context: Context, blends: Sequence[Any]) -> tuple[float, ...]:
    """The one colour that a pipeline has for all its constant factors."""
    colors = set()
    for blend in (blend for blend in blends if isinstance(blend, Blend)):
        if has_factor(state := blend_state(blend), "constant") != (blend.constant is not None):
            raise UsageError(
                "A Blend's constant= goes with a factor such as 'constant_color', and each needs the other."
            )
        if has_factor(state, "constant_alpha", ["Color"]):
            require(context, "Blending colour by 'constant_alpha'", "constantAlphaColorBlendFactors")
        if blend.constant is not None:
            colors.add(tuple(check_float("constant", n) for n in check_sequence("constant", blend.constant, 4, 4)))
    if len(colors) > 1:
        raise UsageError(
            f"The blends of a pipeline share one constant, but they have {' and '.join(map(str, colors))}."
        )
    return colors.pop() if colors else (0, 0, 0, 0)


def check_stages(context: Context, given: Collection[str]) -> None:
    if "mesh" in given:
        if others := [stage for stage in given if stage not in ("task", "mesh", "fragment")]:
            raise UsageError(f"A mesh shader makes the primitives itself, so it goes with no {others[0]} shader.")
        require(context, "mesh=", "meshShader")
    elif "task" in given:
        raise UsageError("A task shader starts mesh shaders, so it needs mesh=.")
    elif "vertex" not in given:
        raise TypeError("A graphics pipeline takes a vertex shader, or mesh=.")
    if "task" in given:
        require(context, "task=", "taskShader")


def writes_stencil(raster: Raster) -> bool:
    return any(
        face["writeMask"] and face["failOp"] | face["passOp"] | face["depthFailOp"] for face in raster.stencil or ()
    )


def raster_state(
    context: Context,
    stages: dict[str, Module],
    topology: Any,
    patch_points: Any,
    polygon: Any,
    line_width: Any,
    depth_clamp: Any,
    alpha_to_coverage: Any,
    sample_shading: Any,
    conservative: Any,
    blend_constant: tuple[float, ...],
    cull: Any,
    front_face: Any,
    depth_bias: Any,
    depth_test: Any,
    depth_write: Any,
    stencil: Any,
) -> Raster:
    tessellated = "tess_control" in stages
    if "mesh" in stages and topology is not None:
        raise UsageError("A mesh shader declares its own primitives. Leave topology= out.")
    topology = ("patch_list" if tessellated else "triangle_list") if topology is None else topology
    choose("topology", topology, _TOPOLOGIES)
    choose("polygon", polygon, _POLYGONS)
    primitive = _primitive(context, stages, topology, polygon)
    if conservative := check_bool("conservative", conservative):
        require(context, "conservative", "VK_EXT_conservative_rasterization")
        if primitive != "triangles" and not context.limits["conservativePointAndLineRasterization"]:
            raise UnsupportedError(
                f"Conservative {primitive} need conservativePointAndLineRasterization, which this device lacks."
            )
    if polygon != "fill":
        require(context, f"polygon={polygon!r}", "fillModeNonSolid", *["pointPolygons"] * (polygon == "point"))
    if depth_clamp := check_bool("depth_clamp", depth_clamp):
        require(context, "depth_clamp", "depthClamp")
    if sample_shading := check_float("sample_shading", sample_shading, 0, 1):
        require(context, "sample_shading", "sampleRateShading")
    if isinstance(depth_test, bool) or depth_test is None:
        depth_test = "less" if depth_test else None
    depth_write = depth_test is not None if depth_write is None else check_bool("depth_write", depth_write)
    if depth_write and depth_test is None:
        depth_test = "always"  # Vulkan writes depth only when it tests
    faces = None
    if stencil is not None:
        front, back = [stencil] * 2 if isinstance(stencil, Stencil) else check_sequence("stencil", stencil, 2, 2)
        faces = _face(front), _face(back)
    most_points = context.limits["maxTessellationPatchSize"]
    return Raster(
        topology=_TOPOLOGIES[topology],
        restart="list" not in topology,
        patch_points=check_int("patch_points", patch_points, 1, most_points) if tessellated else 0,
        polygon=_POLYGONS[polygon if primitive == f"{polygon}s" else "fill"],  # it applies to triangles alone
        line_width=_line_width(context, line_width),
        depth_clamp=depth_clamp,
        alpha_to_coverage=check_bool("alpha_to_coverage", alpha_to_coverage),
        sample_shading=sample_shading,
        conservative=conservative,
        blend_constant=blend_constant,
        cull=choose("cull", "none" if cull is None else cull, _CULL),
        front_face=choose("front_face", front_face, _FRONT_FACES),
        depth_bias=None if depth_bias is None else _bias(context, depth_bias),
        depth_compare=None if depth_test is None else choose("depth_test", depth_test, COMPARES),
        depth_write=depth_write,
        stencil=faces,
    )


def require(context: Context, what: str, *features: str) -> None:
    for feature in features:
        if feature not in context.features and feature not in context.extensions:
            raise UnsupportedError(f"{what} needs {feature}, which this device lacks.")


def _line_width(context: Context, given: Any) -> float:
    width: float = check_float("line_width", given)
    if width <= 0:
        raise UsageError(f"line_width must be above 0, not {width:g}.")
    if width != 1:
        require(context, f"line_width={width:g}", "wideLines")
        least, most = context.limits["lineWidthRange"]
        if not least <= width <= most:
            raise UnsupportedError(f"This device draws lines from {least:g} to {most:g} pixels wide, not {width:g}.")
    return width


def _bias(context: Context, given: Any) -> tuple[float, float, float]:
    numbers = check_sequence("depth_bias", given, 1, 3) if isinstance(given, tuple | list) else (given,)
    constant, slope, clamp = (check_float("depth_bias", number) for number in (*numbers, 0, 0)[:3])
    if clamp and "depthBiasClamp" not in context.features:
        raise UnsupportedError("This device can't clamp a depth bias.")
    return constant, slope, clamp


def _face(stencil: Any) -> dict[str, int]:
    if not isinstance(stencil, Stencil):
        raise TypeError(
            f"stencil takes a pumice.Stencil, or one for front faces and one for back, not {shown(stencil)}."
        )
    return {
        "failOp": choose("failed", stencil.failed, _STENCIL_OPS),
        "passOp": choose("passed", stencil.passed, _STENCIL_OPS),
        "depthFailOp": choose("depth_failed", stencil.depth_failed, _STENCIL_OPS),
        "compareOp": choose("compare", stencil.compare, COMPARES),
        "compareMask": check_int("read_mask", stencil.read_mask, 0, 255),
        "writeMask": check_int("write_mask", stencil.write_mask, 0, 255),
        "reference": check_int("reference", stencil.reference, 0, 255),
    }


def _primitive(context: Context, stages: dict[str, Module], topology: str, polygon: str) -> str:
    """What is rasterized, once the stages are known to fit each other: "points", "lines" or "triangles"."""
    if ("tess_control" in stages) != ("tess_evaluation" in stages):
        raise UsageError("Tessellation takes both tess_control and tess_evaluation.")
    if ("tess_control" in stages) != (topology == "patch_list"):
        raise UsageError("topology='patch_list' goes with tessellation shaders, and they go with no other.")
    feature = {"triangle_fan": "triangleFans"}.get(topology, "geometryShader" if "adjacency" in topology else None)
    if feature:
        require(context, f"topology={topology!r}", feature)
    maker, last = f"topology={topology!r}", stages.get("mesh") or stages["vertex"]
    primitive = topology.split("_")[0] + ("s_adjacency" if "adjacency" in topology else "s")
    if last.stage == "mesh":
        primitive = last.output_primitive or ""
    elif topology == "patch_list":
        maker, last = "tessellation", stages["tess_evaluation"]
        declared = {stages["tess_control"].output_primitive, last.output_primitive}
        primitive = next((name for name in ("points", "lines") if name in declared), "triangles")
    if "geometry" in stages:
        last = stages["geometry"]
        if last.input_primitive != primitive:
            raise UsageError(f"{last.label} takes {last.input_primitive}, but {maker} gives {primitive}.")
        primitive = last.output_primitive or ""
    sized = last.stage in ("vertex", "mesh") or "shaderTessellationAndGeometryPointSize" in context.features
    primitive = primitive.removesuffix("_adjacency")
    if primitive == "triangles" and polygon != "fill":
        primitive = f"{polygon}s"
    if primitive == "points" and sized and not last.writes_point_size:
        raise ShaderError(f"{last.label} draws points, so it must set gl_PointSize.")
    return primitive
