"""What a device can do with each format, and the VkImageCreateInfo that gets the most out of one."""

from __future__ import annotations

from typing import Any

import cython
from cython import address, pointer
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.arguments import choose
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.backing import format_list
from cython.cimports.pumice.vulkan.structs import FormatFeatures

from pumice._flag_table import FORMAT_FEATURES, IMAGE_CREATE, IMAGE_USAGE
from pumice.arguments import Integer
from pumice.errors import UnsupportedError, UsageError
from pumice.formats import FormatInfo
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
_BUFFER_USES = {
    "vertex": FORMAT_FEATURES["VERTEX_BUFFER"],
    "uniform_texel": FORMAT_FEATURES["UNIFORM_TEXEL_BUFFER"],
    "storage_texel": FORMAT_FEATURES["STORAGE_TEXEL_BUFFER"],
}
_USES = {
    "sampled": FORMAT_FEATURES["SAMPLED_IMAGE"],
    "filter": FORMAT_FEATURES["SAMPLED_IMAGE_FILTER_LINEAR"],
    "storage": FORMAT_FEATURES["STORAGE_IMAGE"],
    "atomic": FORMAT_FEATURES["STORAGE_IMAGE_ATOMIC"],
    "render": FORMAT_FEATURES["COLOR_ATTACHMENT"],
    "blend": FORMAT_FEATURES["COLOR_ATTACHMENT_BLEND"],
    "blit": FORMAT_FEATURES["BLIT_SRC"] | FORMAT_FEATURES["BLIT_DST"],
    "blit_src": FORMAT_FEATURES["BLIT_SRC"],
    "blit_dst": FORMAT_FEATURES["BLIT_DST"],
    "transfer": 0,
} | _BUFFER_USES
COPIES = cython.declare(uint64_t, FORMAT_FEATURES["TRANSFER_SRC"] | FORMAT_FEATURES["TRANSFER_DST"])
_FEATURE_OF_COMPRESSION = {
    "BC": "textureCompressionBC",
    "ETC2": "textureCompressionETC2",
    "EAC": "textureCompressionETC2",
    "ASTC LDR": "textureCompressionASTC_LDR",
    "ASTC HDR": "textureCompressionASTC_HDR",
}


class ImageSupport:
    """How a device can make a kind of image."""

    formats: tuple[int, ...]  # its own first, then those that views may have
    usage: int
    flags: int
    limits: vk.ImageFormatProperties


class FormatSupport:
    table: pointer[FormatFeatures]  # by the formats' indices, filled as they are asked for

    def __init__(self, context: Context) -> None:
        self.context = context
        self.images: dict[object, ImageSupport] = {}

    def of(self, format: FormatInfo) -> pointer[FormatFeatures]:
        row: pointer[FormatFeatures] = self.table + format.index
        if row.known:
            return row
        needs = _FEATURE_OF_COMPRESSION.get(format.compression)
        in_vulkan_13: cython.bint = format.value < 1000330000 or format.value // 1000 in (1000340, 1000066)
        wide, query = vk.new_FormatProperties3(), vk.new_FormatProperties2()
        query.pNext = address(wide)
        if in_vulkan_13 and (needs is None or needs in self.context.features):
            self.context.ensure()
            self.context.api.GetPhysicalDeviceFormatProperties2(
                self.context.physical_device, format.value, address(query)
            )
        row.image, row.buffer = wide.optimalTilingFeatures, wide.bufferFeatures
        for usage, feature in _FEATURE_OF_USAGE.items():
            row.usage |= IMAGE_USAGE[usage] if row.image & FORMAT_FEATURES[feature] else 0
        row.known = True
        return row

    def has(self, format: FormatInfo, features: uint64_t) -> cython.bint:
        """Whether images of the format have all these VkFormatFeatureFlags2."""
        return bool(self.of(format).image & features == features)

    def usage_of(self, format: FormatInfo) -> uint32_t:
        """What a view of this format can be used for."""
        return self.of(format).usage

    def allows(self, format: FormatInfo, *uses: Any) -> bool:
        """Whether the format has these uses, by their public names. With none, whether there can be such an image."""
        in_images: uint64_t = 0 if uses else COPIES
        in_buffers: uint64_t = 0
        for use in uses:
            features: uint64_t = choose("use", use, _USES)
            if use in _BUFFER_USES:
                in_buffers |= features
            elif use == "render" and not format.is_color:
                in_images |= COPIES | vk.FORMAT_FEATURE_2_DEPTH_STENCIL_ATTACHMENT_BIT
            else:
                in_images |= COPIES | features
        return bool(self.has(format, in_images) and self.of(format).buffer & in_buffers == in_buffers)

    def averages_by_blit(self, format: FormatInfo) -> cython.bint:
        """Whether a chain of linear blits keeps the mean. In coarse channels, their rounding would add up."""
        for channel in range(4):
            if 0 < format.bits[channel] < 8:
                return False
        faults = self.context.faults
        if format.bits[0] == 8 and (
            faults.brightens_srgb_blits
            if format.numeric == "srgb"
            else faults.brightens_unorm_blits and format.numeric == "unorm"
        ):
            return False
        fine: cython.bint = format.is_color and not format.is_integer and format.numeric != "ufloat"
        blits: uint64_t = vk.FORMAT_FEATURE_2_BLIT_SRC_BIT | vk.FORMAT_FEATURE_2_BLIT_DST_BIT
        return bool(fine and self.has(format, blits | vk.FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT))

    def clears(self, format: FormatInfo) -> cython.bint:
        """Whether to trust vkCmdClear*Image with it. MoltenVK clears by drawing, and fails where it can't."""
        return bool(not format.is_color or (format.block_bytes <= 16 and self.usage_of(format) & RENDER))

    def can_sample(self, format: FormatInfo, dimensions: cython.int) -> bool:
        """Compressed and depth formats often exist in 2D alone."""
        return self.allows(format, "sampled") and self._query([format], dimensions, SAMPLED | TRANSFER, 0) is not None

    def image(
        self,
        format: FormatInfo,
        view_formats: tuple[FormatInfo, ...],
        dimensions: cython.int,
        cube: cython.bint,
        samples: cython.int,
        usage: Integer | None,
    ) -> ImageSupport:
        """Without a `usage`, the image gets all that the device will give."""
        shape: uint32_t = format.index << 10 | samples << 3 | dimensions << 1 | cube
        key: object = shape if usage is None and not view_formats else (shape, view_formats, usage)
        if (found := self.images.get(key)) is not None:
            return found
        if not self.allows(format):
            hint = (
                "Convert the array to float32." if format.dtype.itemsize == 8 else "gpu.supports() tells which it has."
            )
            raise UnsupportedError(f"This device has no {format} images. {hint}")
        for other in view_formats:
            self._check_view_format(format, other)
        asked = list(dict.fromkeys([format, *view_formats]))
        twin = format.twin
        with_twin = [*asked, twin] if twin and twin not in asked and self.allows(twin) else asked
        trusted = dimensions == 2 or not format.compression or not self.context.faults.samples_only_2d_blocks
        for formats in (with_twin, asked) if trusted else ():
            for tried in self._usages(formats, samples, usage):
                support = self._query(
                    formats, dimensions, tried | TRANSFER, self._flags(formats, dimensions, cube, tried)
                )
                if support is not None and support.limits.sampleCounts & samples:
                    return self.images.setdefault(key, support)

        unusual = {f"{samples} samples": samples > 1, "that usage": usage, "those view formats": view_formats}
        details = " and ".join([detail for detail, applies in unusual.items() if applies])
        kind = "cube" if cube else f"{dimensions}D"
        raise UnsupportedError(f"This device can't make a {kind} image of {format}{details and ' with '}{details}.")

    def _query(
        self, formats: list[FormatInfo], dimensions: cython.int, usage: uint32_t, flags: uint32_t
    ) -> ImageSupport | None:
        support: ImageSupport = ImageSupport()
        support.formats, support.usage, support.flags = tuple([format.value for format in formats]), usage, flags
        values = cython.declare(int32_t[256])
        listed = format_list(support.formats, values)
        info = vk.new_PhysicalDeviceImageFormatInfo2()
        info.pNext = address(listed)
        info.format, info.type, info.usage, info.flags = values[0], dimensions - 1, usage, flags
        found = vk.new_ImageFormatProperties2()
        context: Context = self.context
        context.ensure()
        result = context.api.GetPhysicalDeviceImageFormatProperties2(
            context.physical_device, address(info), address(found)
        )
        if result == vk.ERROR_FORMAT_NOT_SUPPORTED:
            return None
        context.check(result, "describe a format")
        support.limits = found.imageFormatProperties
        return support

    def _flags(self, formats: list[FormatInfo], dimensions: cython.int, cube: cython.bint, usage: int) -> int:
        drawn = usage & IMAGE_USAGE["COLOR_ATTACHMENT"] and not formats[0].compression
        needed = {
            "CUBE_COMPATIBLE": cube,
            "2D_ARRAY_COMPATIBLE": dimensions == 3 and drawn and "imageView2DOn3DImage" in self.context.features,
            "MUTABLE_FORMAT": len(formats) > 1,
            "EXTENDED_USAGE": usage & ~self.usage_of(formats[0]),
            "BLOCK_TEXEL_VIEW_COMPATIBLE": any(other.block != formats[0].block for other in formats),
        }
        return sum(IMAGE_CREATE[name] for name, applies in needed.items() if applies)

    def _usages(self, formats: list[FormatInfo], samples: int, usage: int | None) -> list[int]:
        """The usages to try, most generous first."""
        possible = 0
        for format in formats:
            possible |= self.usage_of(format)
        if samples > 1 and "shaderStorageImageMultisample" not in self.context.features:
            possible &= ~STORAGE
        if usage is None and samples > 1:  # it is there to be drawn to
            return [possible, possible & ~STORAGE]
        if usage is None:
            return [possible, possible & ~RENDER, possible & ~STORAGE, possible & SAMPLED]
        for name in ("sampled", "storage", "render"):
            if usage & USAGES[name] and not possible & USAGES[name]:
                raise UnsupportedError(f"On this device, {formats[0]} can't have {name!r} usage.")
        return [usage & possible]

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
