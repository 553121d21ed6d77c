"""What a device can do with each format, and the VkImageCreateInfo that gets the most out of one."""

from __future__ import annotations

from typing import Any, NamedTuple

from pumice._flag_table import FORMAT_FEATURES, IMAGE_CREATE, IMAGE_USAGE
from pumice.errors import UnsupportedError, UsageError, choose
from pumice.formats import FormatInfo
from pumice.vulkan.backing import format_features, image_limits
from pumice.vulkan.context import Context

TRANSFER = IMAGE_USAGE["TRANSFER_SRC"] | IMAGE_USAGE["TRANSFER_DST"]
SAMPLED, STORAGE = IMAGE_USAGE["SAMPLED"], IMAGE_USAGE["STORAGE"]
RENDER = IMAGE_USAGE["COLOR_ATTACHMENT"] | IMAGE_USAGE["DEPTH_STENCIL_ATTACHMENT"]
USAGES = {"sampled": SAMPLED, "storage": STORAGE, "render": RENDER, "transfer": TRANSFER}

_FEATURE_OF_USAGE = {
    "SAMPLED": "SAMPLED_IMAGE",
    "STORAGE": "STORAGE_IMAGE",
    "COLOR_ATTACHMENT": "COLOR_ATTACHMENT",
    "DEPTH_STENCIL_ATTACHMENT": "DEPTH_STENCIL_ATTACHMENT",
}
_IMAGE_USES = {
    "sampled": ["SAMPLED_IMAGE"],
    "filter": ["SAMPLED_IMAGE_FILTER_LINEAR"],
    "storage": ["STORAGE_IMAGE"],
    "atomic": ["STORAGE_IMAGE_ATOMIC"],
    "render": ["COLOR_ATTACHMENT"],
    "blend": ["COLOR_ATTACHMENT_BLEND"],
    "blit": ["BLIT_SRC", "BLIT_DST"],
    "blit_src": ["BLIT_SRC"],
    "blit_dst": ["BLIT_DST"],
    "transfer": [],
}
_BUFFER_USES = {
    "vertex": ["VERTEX_BUFFER"],
    "uniform_texel": ["UNIFORM_TEXEL_BUFFER"],
    "storage_texel": ["STORAGE_TEXEL_BUFFER"],
}
_USES = _IMAGE_USES | _BUFFER_USES
_FEATURE_OF_COMPRESSION = {
    "BC": "textureCompressionBC",
    "ETC2": "textureCompressionETC2",
    "EAC": "textureCompressionETC2",
    "ASTC LDR": "textureCompressionASTC_LDR",
    "ASTC HDR": "textureCompressionASTC_HDR",
}


class Wish(NamedTuple):
    """The image that a user asks for. Without a `usage`, it gets all that the device will give."""

    format: FormatInfo
    view_formats: tuple[FormatInfo, ...]
    dimensions: int
    cube: bool
    samples: int
    usage: int | None


class Offer(NamedTuple):
    """How the device can make it."""

    formats: tuple[int, ...]
    usage: int
    flags: int
    limits: dict[str, Any]  # VkImageFormatProperties


class FormatSupport:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._features: dict[FormatInfo, tuple[int, int]] = {}
        self._offers: dict[Wish, Offer] = {}
        self._averages: dict[FormatInfo, bool] = {}
        self._allowed: dict[tuple[FormatInfo, tuple[str, ...]], bool] = {}
        self._usage: dict[FormatInfo, int] = {}

    def has(self, format: FormatInfo, *features: str, in_buffers: bool = False) -> bool:
        """Whether the format has all these VkFormatFeatureFlagBits2."""
        if format not in self._features:
            needs = _FEATURE_OF_COMPRESSION.get(format.compression)
            known = format.value < 1000330000 or format.value // 1000 in (1000340, 1000066)  # in Vulkan 1.3
            usable = known and (needs is None or needs in self.context.features)
            self._features[format] = format_features(self.context, format.value) if usable else (0, 0)
        offered = self._features[format][in_buffers]
        return all(offered & FORMAT_FEATURES[name] for name in features)

    def allows(self, format: FormatInfo, *uses: str) -> bool:
        """Whether the format has these uses, by their public names. With none, whether there can be such an image."""
        for use in uses:
            choose("use", use, _USES)
        if (format, uses) not in self._allowed:
            self._allowed[format, uses] = self._allows(format, uses)
        return self._allowed[format, uses]

    def _allows(self, format: FormatInfo, uses: tuple[str, ...]) -> bool:
        if any(not self.has(format, *_BUFFER_USES[use], in_buffers=True) for use in uses if use in _BUFFER_USES):
            return False
        needed = [name for use in uses for name in _IMAGE_USES.get(use, ())]
        if not format.is_color:
            needed = ["DEPTH_STENCIL_ATTACHMENT" if name == "COLOR_ATTACHMENT" else name for name in needed]
        only_buffers = bool(uses) and set(uses) <= _BUFFER_USES.keys()
        return only_buffers or self.has(format, "TRANSFER_SRC", "TRANSFER_DST", *needed)

    def averages_by_blit(self, format: FormatInfo) -> bool:
        """Whether a chain of linear blits keeps the mean. In coarse channels, their rounding would add up."""
        if format not in self._averages:
            fine = format.is_color and format.numeric != "ufloat" and all(bits >= 8 for _, bits in format.components)
            self._averages[format] = fine and not format.is_integer and self.allows(format, "blit", "filter")
        return self._averages[format]

    def usage_of(self, format: FormatInfo) -> int:
        """What a view of this format can be used for."""
        if format not in self._usage:
            usages = [usage for usage, feature in _FEATURE_OF_USAGE.items() if self.has(format, feature)]
            self._usage[format] = sum(IMAGE_USAGE[usage] for usage in usages)
        return self._usage[format]

    def can_sample(self, format: FormatInfo, dimensions: int) -> bool:
        """Compressed and depth formats often exist in 2D alone."""
        return self.allows(format, "sampled") and bool(
            image_limits(self.context, (format.value,), dimensions, SAMPLED | TRANSFER, 0)
        )

    def offer(self, wish: Wish) -> Offer:
        if wish not in self._offers:
            self._offers[wish] = self._negotiate(wish)
        return self._offers[wish]

    def _negotiate(self, wish: Wish) -> Offer:
        format = wish.format
        if not self.allows(format):
            wide = format.dtype.itemsize == 8
            hint = "Convert the array to float32." if wide else "gpu.supports() tells which it has."
            raise UnsupportedError(f"This device has no {format} images. {hint}")
        for other in wish.view_formats:
            self._check_view_format(format, other)
        asked = list(dict.fromkeys([format, *wish.view_formats]))
        twin = format.twin
        with_twin = [*asked, twin] if twin and twin not in asked and self.allows(twin) else asked
        for formats in (with_twin, asked):
            for usage in self._usages(wish, formats):
                flags = self._flags(wish, formats, usage)
                values = tuple(other.value for other in formats)
                limits = image_limits(self.context, values, wish.dimensions, usage | TRANSFER, flags)
                if limits and limits["sampleCounts"] & wish.samples:
                    return Offer(values, usage | TRANSFER, flags, limits)
        kind = "cube" if wish.cube else f"{wish.dimensions}D"
        unusual = {
            f"{wish.samples} samples": wish.samples > 1,
            "that usage": wish.usage is not None,
            "those view formats": bool(wish.view_formats),
        }
        details = [detail for detail, applies in unusual.items() if applies]
        suffix = f" with {' and '.join(details)}" if details else ""
        raise UnsupportedError(f"This device can't make a {kind} image of {format}{suffix}.")

    def _flags(self, wish: Wish, formats: list[FormatInfo], usage: int) -> int:
        needed = {
            "CUBE_COMPATIBLE": wish.cube,
            "MUTABLE_FORMAT": len(formats) > 1,
            "EXTENDED_USAGE": usage & ~self.usage_of(wish.format),
            "BLOCK_TEXEL_VIEW_COMPATIBLE": any(other.block != wish.format.block for other in formats),
        }
        return sum(IMAGE_CREATE[name] for name, applies in needed.items() if applies)

    def _usages(self, wish: Wish, formats: list[FormatInfo]) -> list[int]:
        """The usages to try, most generous first."""
        possible = 0
        for format in formats:
            possible |= self.usage_of(format)
        if wish.samples > 1 and "shaderStorageImageMultisample" not in self.context.features:
            possible &= ~STORAGE
        if wish.usage is None and wish.samples > 1:  # it is there to be drawn to
            return [possible, possible & ~STORAGE]
        if wish.usage is None:
            return [possible, possible & ~RENDER, possible & ~STORAGE, possible & SAMPLED]
        for name in ("sampled", "storage", "render"):
            if wish.usage & USAGES[name] and not possible & USAGES[name]:
                raise UnsupportedError(f"On this device, {wish.format} can't have {name!r} usage.")
        return [wish.usage & possible]

    def _check_view_format(self, format: FormatInfo, other: FormatInfo) -> None:
        as_blocks = format.compression and not other.compression and other.is_color
        if not (other.block_bytes == format.block_bytes if as_blocks else other.compatibility == format.compatibility):
            raise UsageError(
                f"{other} can't view {format}. A view format must be of the same class ({format.compatibility}), or, "
                "for a compressed image, have one texel for each block."
            )
        if not self.allows(other):
            raise UnsupportedError(f"This device has no {other} images, so no such views.")
        if other not in (format, format.twin) and "imageViewFormatReinterpretation" not in self.context.features:
            raise UnsupportedError("This device can't view an image in a format with other channels.")
