"""Samplers. Equal ones are one object, since a device allows only a few thousand."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from typing import Any

from pumice._flag_table import ADDRESS_MODES, BORDER_COLORS, COMPARE_OPS, FILTER_MODES
from pumice.arguments import check_float, check_name, check_sequence, lowered
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.resources.home import Home
from pumice.vulkan.context import Handle
from pumice.vulkan.pipelines import SamplerState, sampler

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

    def __init__(self, home: Home, state: SamplerState, name: str | None) -> None:
        self.state, self.name = state, name
        self.owned: Handle = sampler(home.context, state, name)
        self._home = weakref.ref(home)  # work in flight holds samplers, and must not keep a dropped device alive

    @property
    def home(self) -> Home | None:
        return self._home()

    @property
    def handle(self) -> int:
        """The VkSampler."""
        self.ensure()
        return self.owned.value

    @property
    def label(self) -> str:
        return f'"{self.name}"' if self.name else "the sampler"

    @property
    def linear(self) -> bool:
        return bool(self.state.mag_filter or self.state.min_filter or self.state.mip_filter)

    def ensure(self) -> None:
        self.owned.context.ensure()

    def close(self) -> None:
        """Does nothing, since other code may hold the same sampler. It is destroyed when the last reference goes."""

    def __enter__(self) -> Sampler:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        def names(values: Iterable[int], table: dict[str, int]) -> str:
            return "/".join(dict.fromkeys(name for value in values for name in table if table[name] == value))

        state = self.state
        words = [f'"{self.name}"'] if self.name else []
        words.append(names([state.mag_filter, state.min_filter, state.mip_filter], FILTERS))
        words.append(names(state.address, _ADDRESSES))
        if state.anisotropy > 1:
            words.append(f"anisotropy {state.anisotropy:g}")
        if state.compare is not None:
            words.append(f"compare {names([state.compare], COMPARES)}")
        return f"<Sampler {' '.join(words)}>"


class Samplers:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._made: weakref.WeakValueDictionary[SamplerState, Sampler] = weakref.WeakValueDictionary()
        self._lock = threading.RLock()

    def get(
        self,
        filter: Any = "linear",
        mip_filter: Any = None,
        address: Any = "clamp_to_edge",
        anisotropy: Any = 1,
        compare: Any = None,
        min_lod: Any = 0,
        max_lod: Any = None,
        lod_bias: Any = 0,
        border: Any = "transparent_black",
        name: Any = None,
    ) -> Sampler:
        context = self.home.context
        context.ensure()
        filters = [filter] * 2 if isinstance(filter, str) else check_sequence("filter", filter, 2, 2)
        addresses = [address] if isinstance(address, str) else check_sequence("address", address, 1, 3)
        most = context.limits["maxSamplerAnisotropy"] if "samplerAnisotropy" in context.features else 1
        bias = context.limits["maxSamplerLodBias"]
        state = SamplerState(
            mag_filter=choose("filter", filters[0], FILTERS),
            min_filter=choose("filter", filters[1], FILTERS),
            mip_filter=choose("mip_filter", filters[1] if mip_filter is None else mip_filter, FILTERS),
            address=tuple(choose("address", mode, _ADDRESSES) for mode in (addresses + addresses[-1:] * 2)[:3]),
            anisotropy=min(check_float("anisotropy", anisotropy, 1, 1024), most),
            compare=None if compare is None else choose("compare", compare, COMPARES),
            min_lod=check_float("min_lod", min_lod, 0, _NO_LOD_CLAMP),
            max_lod=_NO_LOD_CLAMP if max_lod is None else check_float("max_lod", max_lod, 0, _NO_LOD_CLAMP),
            lod_bias=check_float("lod_bias", lod_bias, -bias, bias),
            border=choose("border", border, BORDERS),
        )
        name = check_name(name)
        if state.max_lod < state.min_lod:
            raise UsageError(f"max_lod={max_lod} is below min_lod={min_lod}.")
        for wanted, feature in (
            (_ADDRESSES["mirror_clamp_to_edge"] in state.address, "samplerMirrorClampToEdge"),
            (state.lod_bias, "samplerMipLodBias"),
            (state.compare is not None, "mutableComparisonSamplers"),
        ):
            if wanted and feature not in context.features:
                raise UnsupportedError(f"That sampler needs {feature}, which this device lacks.")
        return self._intern(state, name)

    def for_integers(self, sampler: Sampler) -> Sampler:
        """Its equal with a border of integers, which is the only kind that an integer image can have."""
        if _ADDRESSES["clamp_to_border"] not in sampler.state.address:
            return sampler
        return self._intern(sampler.state._replace(border=_INTEGER_BORDERS[sampler.state.border]), sampler.name)

    def _intern(self, state: SamplerState, name: str | None) -> Sampler:
        context = self.home.context
        with self._lock:
            if (found := self._made.get(state)) is None:
                context.collect()
                limit = context.limits["maxSamplerAllocationCount"]
                if len(self._made) >= limit // 2 and context.objects().get("sampler", 0) >= limit:
                    raise UnsupportedError(f"This device allows {limit:,} different samplers at once.")
                found = self._made[state] = Sampler(self.home, state, name)
            return found
