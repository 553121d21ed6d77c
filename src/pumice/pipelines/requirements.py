"""Refuses a shader that needs what the device lacks. A driver that is given one may crash or compute garbage."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from pumice._feature_table import SUBGROUP_OPERATIONS
from pumice.errors import UnsupportedError
from pumice.shaders.module import Module
from pumice.shaders.needs import Matrix, Need, Product
from pumice.stages import STAGES
from pumice.vulkan import features
from pumice.vulkan.context import Context


def stores_feature(module: Module) -> str:
    """The feature that lets a stage of a graphics pipeline write to memory."""
    return "fragmentStoresAndAtomics" if module.stage == "fragment" else "vertexPipelineStoresAndAtomics"


def check_requirements(context: Context, module: Module) -> None:
    for problem in _problems(context, module):
        raise UnsupportedError(f"{module.label} {problem}.")
    if report := context.instance.report:
        report.overlooks_reads |= _reads_unseen(module)


def _reads_unseen(module: Module) -> bool:
    """Whether it uses a resource in a way that the validation layer doesn't count as a read."""
    measures = any(r.used and not (r.reads or r.writes) for r in module.resources)
    return measures or any(name.startswith(("Cooperative", "MeshShading")) for name in module.requirements)


def _problems(context: Context, module: Module) -> Iterator[str]:
    declared = {name: features.ways_to_allow(name) for name in module.requirements}
    lacking = {name: ways for name, ways in declared.items() if not any(_has_all(context, way) for way in ways)}
    for name, ways in lacking.items():
        if not any(map(features.wanted, ways)):
            yield f"uses {name}, which {'Pumice' if ways else 'Vulkan 1.3'} doesn't support"
    for need in module.needs:  # these name one feature, where a capability may stand for several
        if isinstance(need, Need) and need.rule == "on" and not _has(context, need.name):
            yield f"uses {need.what}. That needs {need.name}, which this device lacks"
    for name, ways in lacking.items():
        needed = " or ".join(dict.fromkeys(way[0] for way in ways if features.wanted(way)))
        yield f"{'needs' if name in needed else f'uses {name}. That needs'} {needed}, which this device lacks"

    writes = any(resource.writes for resource in module.resources) or (module.pointers and module.pointers.writes)
    if writes and STAGES[module.stage].pipeline == "graphics" and stores_feature(module) not in context.features:
        yield f"writes to memory. That needs {stores_feature(module)}, which this device lacks"
    for need in module.needs:
        if not isinstance(need, Need):
            yield from _matrix_problems(context, need)
        elif need.rule != "on":
            yield from _limit_problems(context.limits[need.name], need, module.stage)


def _has_all(context: Context, names: list[str]) -> bool:
    return all(_has(context, name) for name in names)


def _has(context: Context, name: str) -> bool:
    """A feature, an extension, a property that is true, or a kind of subgroup operation."""
    if name in SUBGROUP_OPERATIONS:
        return bool(context.limits["subgroupSupportedOperations"] & SUBGROUP_OPERATIONS[name])
    return name in context.features or name in context.extensions or bool(context.limits.get(name))


def _limit_problems(limit: int, need: Need, stage: str) -> Iterator[str]:
    if need.rule == "stage":
        if not limit & STAGES[stage].bit:
            others = ", ".join(name for name, row in STAGES.items() if limit & row.bit)
            yield f"uses {need.what}, which this device has only in these stages ({need.name}): {others}"
    elif isinstance(need.value, tuple):
        if limit not in need.value:
            yield f"uses {need.what}, which this device's {need.name} doesn't allow"
    elif need.rule == "divides":
        if need.value % limit:
            yield f"uses {need.what}, which must be a multiple of this device's {need.name} of {limit}"
    elif limit < need.value if need.rule == "at least" else limit > need.value:
        yield f"uses {need.what}, and this device's {need.name} is {limit:,}"


def _matrix_problems(context: Context, need: Matrix | Product) -> Iterator[str]:
    """VUID-RuntimeSpirv 10060, and 10163 to 10166."""
    offers = context.limits["cooperativeMatrixProperties"]
    flexible = context.limits["cooperativeMatrixFlexibleDimensionsProperties"]
    if any(_allows(offer, need) for offer in offers + flexible):
        return
    if isinstance(need, Product):
        a, b, c, result, saturating = need
        what = f"a {a.rows}×{b.columns}×{a.columns} product of {a.type} × {b.type} + {c.type} → {result.type}"
        what += " that saturates" * saturating
    else:
        what = f"a {need.rows}×{need.columns} {need.scope} matrix of {need.type.replace('uint', 'int')} as {need.use}"
    listing = "; ".join(
        dict.fromkeys(f"{o['MSize']}×{o['NSize']}×{o['KSize']} of {o['AType']} → {o['ResultType']}" for o in offers)
    )
    yield f"uses {what}. This device's cooperativeMatrixProperties has, as M×N×K: {listing}"


def _allows(offer: Mapping[str, Any], need: Matrix | Product) -> bool:
    if isinstance(need, Product):
        types = [offer[name] for name in ("AType", "BType", "CType", "ResultType")]
        alike = types == [matrix.type for matrix in need[:4]] and offer["saturatingAccumulation"] == need.saturating
        return alike and all(_allows(offer, matrix) for matrix in need[:4])
    axes, names = {"A": ("MK", ["AType"]), "B": ("KN", ["BType"]), "C": ("MN", ["CType", "ResultType"])}[need.use]
    fits = all(
        length == offer[f"{axis}Size"] if "MSize" in offer else length % offer[f"{axis}Granularity"] == 0
        for axis, length in zip(axes, (need.rows, need.columns), strict=True)
    )
    typed = any(offer[name].removeprefix("u") == need.type.removeprefix("u") for name in names)
    return fits and typed and offer["scope"] == need.scope
