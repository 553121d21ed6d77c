"""Reads the stages, accesses and layouts of `cmd.barrier`, and restates them in the tracker's pairs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from pumice._flag_table import ACCESSES, IMAGE_USAGE, LAYOUTS, STAGES
from pumice.arguments import check_sequence
from pumice.errors import UsageError, choose, shown
from pumice.resources.buffer import Buffer
from pumice.resources.image import View
from pumice.resources.resource import backing_of, label_of
from pumice.sync import access
from pumice.sync.access import Scope
from pumice.vulkan.format_support import RENDER, SAMPLED, TRANSFER

_DEPTH = IMAGE_USAGE["DEPTH_STENCIL_ATTACHMENT"]
_LAYOUT_USAGE = {
    "GENERAL": TRANSFER,
    "TRANSFER_SRC_OPTIMAL": TRANSFER,
    "TRANSFER_DST_OPTIMAL": TRANSFER,
    "SHADER_READ_ONLY_OPTIMAL": SAMPLED,
    "READ_ONLY_OPTIMAL": SAMPLED | _DEPTH,
    "ATTACHMENT_OPTIMAL": RENDER,
    "COLOR_ATTACHMENT_OPTIMAL": IMAGE_USAGE["COLOR_ATTACHMENT"],
    "DEPTH_STENCIL_ATTACHMENT_OPTIMAL": _DEPTH,
    "DEPTH_STENCIL_READ_ONLY_OPTIMAL": _DEPTH,
}
# Accesses that Pumice never makes, each with one that belongs to the same stages.
_KIN = {"HOST_WRITE": ("HOST", "HOST_READ"), "INPUT_ATTACHMENT_READ": ("FRAGMENT_SHADER", "SHADER_SAMPLED_READ")}


def parse(parameter: str, given: Any, role: str, allowed: int) -> Scope:
    """The masks of a (stages, accesses) argument, once Vulkan is known to accept them on this queue."""
    stages, accesses = check_sequence(parameter, given, 2, 2)
    by_name = type(stages) is str and type(accesses) is str
    return (_parse if by_name else _parse.__wrapped__)(parameter, stages, accesses, role, allowed)


@lru_cache
def _parse(parameter: str, stages: Any, accesses: Any, role: str, allowed: int) -> Scope:
    scope = Scope(
        _mask("stage", stages, "PIPELINE_STAGE_", STAGES | {"TRANSFER": STAGES["ALL_TRANSFER"]}),
        _mask("access", accesses, "ACCESS_", ACCESSES),
    )
    _check(parameter, scope, role, allowed)
    return scope


def layout(given: Any, resource: Buffer | View) -> int:
    if given is None:
        return access.SAME_LAYOUT
    if isinstance(resource, Buffer):
        raise UsageError(f"{label_of(resource)} is a buffer, which has no layout.")
    if isinstance(given, int):
        given = next((name for name, value in LAYOUTS.items() if value == given), str(given))
    name = _bare(given, "IMAGE_LAYOUT_")
    name = f"{name}_OPTIMAL" if f"{name}_OPTIMAL" in _LAYOUT_USAGE else name
    if not backing_of(resource).usage & choose("layout", name, _LAYOUT_USAGE):
        raise UsageError(f"{resource!r} has no usage that allows the layout {name}.")
    return LAYOUTS[name]


@lru_cache
def finished(src: Scope) -> int:
    """The pairs that a barrier from this scope leaves nothing to do for. A read needs only its stage named."""
    stages = access.names(src.stages, STAGES)
    return access.pairs(stages, ["MEMORY_READ", *access.names(src.accesses, ACCESSES)], access.SOURCES)


@lru_cache
def shown_to(dst: Scope) -> int:
    return access.pairs(access.names(dst.stages, STAGES), access.names(dst.accesses, ACCESSES))


@lru_cache
def stand_ins(scope: Scope, everything: str) -> int:
    """Few pairs whose masks cover the scope. On this side of a barrier, the stage `everything` means all of them."""
    found = 0
    accesses = access.names(scope.accesses, ACCESSES)
    for stage in access.names(scope.stages, STAGES):
        pairs = access.ANY_READ if stage == everything else access.pairs([stage], accesses)
        if stage == "ALL_COMMANDS":
            pairs = access.ANY_WRITE if pairs & access.ANY_WRITE else pairs & access.WRITES
            pairs |= access.ANY_READ
        within = access.at_stages(stage)
        unnamed = within & ~access.at_stages(*access.names(access.scope_of(pairs).stages, STAGES))
        for part in access.names(access.scope_of(unnamed).stages, STAGES):  # named for its execution alone
            pairs |= access.at_stages(part) & ~access.WRITES or access.at_stages(part)
        found |= pairs
    return found


@lru_cache
def _check(parameter: str, scope: Scope, role: str, allowed: int) -> None:
    stages = sorted(access.names(scope.stages, STAGES))
    for stage in stages:
        within = access.at_stages(stage)
        if (within and not within & allowed) or (stage == "ALL_GRAPHICS" and role != "graphics"):
            raise UsageError(f"A {role} queue of this device has no {stage} stage.")
    for name in sorted(access.names(scope.accesses, ACCESSES) - {"MEMORY_READ", "MEMORY_WRITE"}):
        stage, kin = _KIN.get(name, ("", name))
        if not access.pairs(stages, [kin]) & allowed & (access.at_stages(stage) if stage else -1):
            raise UsageError(
                f"{name} is no access of {' or '.join(stages) or 'NONE'} on a {role} queue, in {parameter}."
            )


def _mask(kind: str, given: Any, prefix: str, bits: dict[str, int]) -> int:
    if isinstance(given, int) and not isinstance(given, bool):
        if given & ~sum(set(bits.values())):
            raise UsageError(f"{given:#x} is no {kind} mask of Vulkan 1.3.")
        return given
    if isinstance(given, tuple | list | set | frozenset):
        names = list(given)
    elif isinstance(given, str):
        names = given.split("|")
    else:
        names = [] if given is None else [given]
    return sum({choose(kind, _bare(name, prefix), bits | {"NONE": 0}) for name in names})


def _bare(name: Any, prefix: str) -> str:
    if not isinstance(name, str):
        raise TypeError(
            f"Stages, accesses and layouts are Vulkan's names, such as 'COMPUTE_SHADER', not {shown(name)}."
        )
    return name.strip().upper().removeprefix("VK_").removeprefix(prefix).removeprefix("2_").removesuffix("_BIT")
