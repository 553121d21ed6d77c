"""Samplers. Equal ones are one object, since a device allows only a few thousand."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from typing import Any

import cython
from cython.cimports.pumice.arguments import check_float, check_name, check_sequence, choose

from pumice._flag_table import ADDRESS_MODES, BORDER_COLORS, COMPARE_OPS, FILTER_MODES
from pumice.arguments import lowered
from pumice.errors import UnsupportedError, UsageError, shown
from pumice.submission.submitter import Submitter
from pumice.vulkan import pipelines
from pumice.vulkan.context import Context, Handle
from pumice.vulkan.pipelines import SamplerState

MOST_RECENT = 64
FILTERS = lowered(FILTER_MODES)
BORDERS = {
    name: BORDER_COLORS[f"FLOAT_{name.upper()}"] for name in ("transparent_black", "opaque_black", "opaque_white")
}
_INTEGER_BORDERS = {value: BORDER_COLORS[f"INT_{name.upper()}"] for name, value in BORDERS.items()}
_NO_LOD_CLAMP = 1000  # VK_LOD_CLAMP_NONE
COMPARES = lowered(COMPARE_OPS)
_ADDRESSES = lowered(ADDRESS_MODES)


class Sampler:
    """How a shader filters and wraps an image. Made by `Device.sampler`."""

    name: str | None
    owned: Handle
    state: SamplerState
    linear: bool  # in any of its filters
    compares: bool
    has_border: bool
    for_integers: Sampler | None

    def __init__(self) -> None:
        raise TypeError("Samplers are made by gpu.sampler().")

    @property
    def handle(self) -> int:
        """The VkSampler."""
        self.owned.context.ensure()
        return self.owned.value

    def close(self) -> None:
        """Does nothing, since other code may hold the same sampler. It goes some time after its last reference."""

    def __enter__(self) -> Sampler:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = self.state
        words = [f'"{self.name}"'] if self.name else []
        words.append(_names([state.mag_filter, state.min_filter, state.mip_filter], FILTERS))
        words.append(_names(state.address, _ADDRESSES))
        if state.anisotropy > 1:
            words.append(f"anisotropy {state.anisotropy:g}")
        if state.compare is not None:
            words.append(f"compare {_names([state.compare], COMPARES)}")
        return f"<Sampler {' '.join(words)}>"


class Samplers:
    """A device's samplers. The last few that were asked for stay, so that asking in a loop makes none."""

    def __init__(self, submitter: Submitter) -> None:
        self.submitter = submitter
        self.recent: dict[tuple[object, ...], Sampler] = {}  # by the arguments as they were given
        self.defaults: list[Sampler | None] = [None] * 4
        self.live: weakref.WeakValueDictionary[SamplerState, Sampler] = weakref.WeakValueDictionary()
        self.lock = threading.RLock()

    def get(self, arguments: tuple[Any, ...], name: Any) -> Sampler:
        """`arguments` are those of `Device.sampler`, in order."""
        self.submitter.context.ensure()
        label = check_name(name)
        try:
            if (found := self.recent.get(arguments)) is not None:
                return found
        except (TypeError, ValueError):  # a list or an array
            return self._intern(_state(self.submitter.context, *arguments), label)
        if len(self.recent) >= MOST_RECENT:
            self.recent.clear()
        return self.recent.setdefault(arguments, self._intern(_state(self.submitter.context, *arguments), label))

    def default(self, linear: cython.bint, compares: cython.bint) -> Sampler:
        """The one that an image gets if it is bound with none."""
        if (found := self.defaults[2 * linear + compares]) is None:
            filter, compare = "linear" if linear else "nearest", "less_or_equal" if compares else None
            arguments = (filter, None, "clamp_to_edge", 1, compare, 0, None, 0, "transparent_black")
            found = self.defaults[2 * linear + compares] = self.get(arguments, None)
        return found

    def forget_recent(self) -> None:
        self.recent.clear()
        self.defaults = [None] * 4

    def with_integer_border(self, sampler: Sampler) -> Sampler:
        """Its equal with the only kind of border that an integer image can have."""
        if not sampler.has_border:
            return sampler
        if sampler.for_integers is None:
            state = sampler.state._replace(border=_INTEGER_BORDERS[sampler.state.border])
            sampler.for_integers = self._intern(state, sampler.name)
        return sampler.for_integers

    def check(self, parameter: str, value: Any) -> Sampler:
        if type(value) is not Sampler:
            raise TypeError(f"{parameter} takes a sampler, not {shown(value)}.")
        sampler: Sampler = value
        if sampler.owned.context is not self.submitter.context:
            raise UsageError(f"{sampler!r}, given as {parameter}, belongs to another device. Make it on this one.")
        return sampler

    def _intern(self, state: SamplerState, name: str | None) -> Sampler:
        context: Context = self.submitter.context
        with self.lock:
            if (found := self.live.get(state)) is not None:
                return found
            limit = context.limits["maxSamplerAllocationCount"]
            if len(self.live) >= limit // 2:
                self.forget_recent()
                context.collect()
                if context.objects().get("sampler", 0) >= limit:
                    raise UnsupportedError(f"This device allows {limit:,} different samplers at once.")
            context.collect()
            sampler: Sampler = Sampler.__new__(Sampler)
            sampler.owned, sampler.state, sampler.name = pipelines.sampler(context, state, name), state, name
            sampler.linear = bool(state.mag_filter or state.min_filter or state.mip_filter)
            sampler.compares = state.compare is not None
            sampler.has_border = _ADDRESSES["clamp_to_border"] in state.address
            self.live[state] = sampler
            return sampler


def _state(
    context: Context,
    filter: Any,
    mip_filter: Any,
    address: Any,
    anisotropy: Any,
    compare: Any,
    min_lod: Any,
    max_lod: Any,
    lod_bias: Any,
    border: Any,
) -> SamplerState:
    filters = (filter, filter) if isinstance(filter, str) else check_sequence("filter", filter, 2, 2)
    addresses = (address,) if isinstance(address, str) else check_sequence("address", address, 1, 3)
    most = context.limits["maxSamplerAnisotropy"] if "samplerAnisotropy" in context.features else 1
    bias = context.limits["maxSamplerLodBias"]
    state = SamplerState(
        mag_filter=choose("filter", filters[0], FILTERS),
        min_filter=choose("filter", filters[1], FILTERS),
        mip_filter=choose("mip_filter", filters[1] if mip_filter is None else mip_filter, FILTERS),
        address=tuple([choose("address", mode, _ADDRESSES) for mode in (addresses + addresses[-1:] * 2)[:3]]),
        anisotropy=min(check_float("anisotropy", anisotropy, 1, 1024), most),
        compare=None if compare is None else choose("compare", compare, COMPARES),
        min_lod=check_float("min_lod", min_lod, 0, _NO_LOD_CLAMP),
        max_lod=_NO_LOD_CLAMP if max_lod is None else check_float("max_lod", max_lod, 0, _NO_LOD_CLAMP),
        lod_bias=check_float("lod_bias", lod_bias, -bias, bias),
        border=choose("border", border, BORDERS),
    )
    if state.max_lod < state.min_lod:
        raise UsageError(f"max_lod={max_lod} is below min_lod={min_lod}.")
    for wanted, feature in (
        (_ADDRESSES["mirror_clamp_to_edge"] in state.address, "samplerMirrorClampToEdge"),
        (state.lod_bias, "samplerMipLodBias"),
        (state.compare is not None, "mutableComparisonSamplers"),
    ):
        if wanted and feature not in context.features:
            raise UnsupportedError(f"That sampler needs {feature}, which this device lacks.")
    return state


def _names(values: Iterable[int], table: dict[str, int]) -> str:
    return "/".join(dict.fromkeys([name for value in values for name in table if table[name] == value]))
