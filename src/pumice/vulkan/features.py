"""The one table of what Pumice turns on.

An extension that is listed here is enabled wherever the driver has it and what it depends on. With it come all of its
features, in `Context.features`, and its properties, in `Adapter.limits`. The registry supplies the rest.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from pumice._feature_table import DEPENDENCIES, FEATURE_STRUCTS, PROPERTY_STRUCTS, SHADER_ONLY, SPIRV, STRUCTS

INSTANCE_EXTENSIONS = {
    "VK_EXT_debug_utils",
    "VK_EXT_headless_surface",
    "VK_EXT_metal_surface",
    "VK_EXT_surface_maintenance1",
    "VK_KHR_get_surface_capabilities2",
    "VK_KHR_portability_enumeration",
    "VK_KHR_surface",
    "VK_KHR_wayland_surface",
    "VK_KHR_win32_surface",
    "VK_KHR_xcb_surface",
    "VK_KHR_xlib_surface",
}

# To call an extension's commands, also name it in codegen/bindings.py.
DEVICE_EXTENSIONS = {
    *SHADER_ONLY,  # all that add to SPIR-V and to nothing else
    "VK_EXT_conservative_rasterization",
    "VK_EXT_mesh_shader",
    "VK_EXT_robustness2",
    "VK_EXT_swapchain_maintenance1",
    "VK_KHR_acceleration_structure",
    "VK_KHR_deferred_host_operations",  # which that depends on
    "VK_KHR_external_memory_fd",
    "VK_KHR_external_semaphore_fd",
    "VK_KHR_maintenance8",  # texel offsets that aren't constant
    "VK_KHR_maintenance9",  # bit fields of any width
    "VK_KHR_portability_subset",
    "VK_KHR_ray_tracing_maintenance1",  # gl_CullMaskEXT
    "VK_KHR_ray_tracing_pipeline",
    "VK_KHR_swapchain",
    "VK_NV_cooperative_vector",  # its commands only convert matrices, which shaders can do without
} - {
    "VK_EXT_shader_tile_image",  # its reads of attachments need barriers inside a pass
    "VK_KHR_shader_untyped_pointers",  # reflection can't tell what such a variable is
}

# Features stay off if their names start with one of these.
UNUSED_FEATURES = (
    "accelerationStructureCaptureReplay",
    "accelerationStructureHostCommands",
    "bufferDeviceAddressCaptureReplay",
    "bufferDeviceAddressMultiDevice",
    "primitiveFragmentShadingRateMeshShader",
    "privateData",
    "protectedMemory",
    "rayTracingPipelineShaderGroupHandleCaptureReplay",
    "sparse",
)
# Some devices have these only in place of robustBufferAccess (VUID-VkDeviceCreateInfo-robustBufferAccess-10247).
_BUFFER_UPDATES = [
    f"descriptorBinding{kind}BufferUpdateAfterBind" for kind in ("Uniform", "Storage", "UniformTexel", "StorageTexel")
]


def device_extensions(offered: Set[str], on_instance: Set[str]) -> set[str]:
    """Those to enable, of what a device offers."""
    chosen = DEVICE_EXTENSIONS & offered
    while True:
        present = chosen | on_instance
        met = {name for name in chosen if any(map(present.issuperset, _ways(DEPENDENCIES[name])))}
        if met == chosen:
            return chosen
        chosen = met


def ways_to_allow(name: str) -> list[list[str]]:
    """For a SPIR-V capability or extension: any one of these will do, and it needs all that it names."""
    return _ways(SPIRV.get(name, ""))


def _ways(text: str) -> list[list[str]]:
    return [way.split() for way in text.split(";")[:-1]]


def _fields(struct: str) -> list[tuple[str, str]]:
    return [(name, dtype) for name, _, dtype in (field.partition(":") for field in STRUCTS[struct][1].split())]


def wanted(names: Iterable[str]) -> bool:
    """Whether Pumice would turn on all these features and extensions, on a device that had everything."""
    possible = device_extensions(DEVICE_EXTENSIONS, INSTANCE_EXTENSIONS)
    return all(name in possible if name in DEPENDENCIES else not name.startswith(UNUSED_FEATURES) for name in names)


class Chain:
    """Zeroed Vulkan structs that are linked by pNext, for the driver to fill."""

    def __init__(self, table: dict[str, str], extensions: Set[str]) -> None:
        # Where names repeat, later structs win: so Khronos's come after the vendors'.
        owners = ["core", *sorted(extensions, key=lambda name: (name.startswith("VK_KHR"), name))]
        self._structs: list[np.ndarray[Any, Any]] = []
        self.address = 0
        for name in reversed(dict.fromkeys(name for owner in owners for name in table.get(owner, "").split())):
            type, fields = STRUCTS[name][0], _fields(name)
            struct = np.zeros((), np.dtype([("sType", "u4"), ("pNext", "uintp"), *fields], align=True))
            struct["sType"], struct["pNext"], self.address = type, self.address, struct.ctypes.data
            self._structs.insert(0, struct)

    def _members(self) -> list[tuple[str, np.ndarray[Any, Any]]]:
        return [(name, struct[name]) for struct in self._structs for name in (struct.dtype.names or ())[2:]]


class Properties(Chain):
    """Goes behind a VkPhysicalDeviceProperties2."""

    def __init__(self, extensions: Set[str]) -> None:
        super().__init__(PROPERTY_STRUCTS, extensions)

    def values(self) -> dict[str, Any]:
        """Numbers, lists of numbers, and bytes for names and UUIDs."""
        return {name: member.tolist() for name, member in self._members()}


class Features(Chain):
    """Starts with a VkPhysicalDeviceFeatures2."""

    def __init__(self, extensions: Set[str]) -> None:
        super().__init__(FEATURE_STRUCTS, extensions)
        self._partial = "VK_KHR_portability_subset" in extensions

    def choose(self, limits: Mapping[str, Any]) -> set[str]:
        """Turns off what Pumice doesn't use of what the driver has filled in, and returns the rest."""
        chosen = set()
        unsafe = () if limits["robustBufferAccessUpdateAfterBind"] else _BUFFER_UPDATES
        for name, member in self._members():
            if name.startswith(UNUSED_FEATURES) or name in unsafe:
                member[...] = False
            elif member:
                chosen.add(name)
        if not self._partial:  # only a partial driver lists these, and a full one has them all
            chosen.update(name for name, _ in _fields("VkPhysicalDevicePortabilitySubsetFeaturesKHR"))
        return chosen
