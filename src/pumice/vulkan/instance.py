"""The Vulkan instance: its adapters, and the validation layer with its messages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.cpython import pythread
from cython.cimports.libc.stdint import int32_t, uint32_t, uintptr_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, strlen
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.inbox import Inbox

from pumice.errors import UnsupportedError, ValidationError
from pumice.vulkan import loader
from pumice.vulkan.adapter import KINDS, Adapter, Family, Heap, pick_families
from pumice.vulkan.results import error_for

LAYER = b"VK_LAYER_KHRONOS_validation"
OPTIONAL_EXTENSIONS = [
    "VK_EXT_debug_utils",
    "VK_KHR_portability_enumeration",
    "VK_KHR_surface",
    "VK_KHR_get_surface_capabilities2",
    "VK_EXT_surface_maintenance1",
    "VK_EXT_headless_surface",
    "VK_EXT_metal_surface",
    "VK_KHR_wayland_surface",
    "VK_KHR_win32_surface",
    "VK_KHR_xcb_surface",
    "VK_KHR_xlib_surface",
]
# Without the second, hazards through descriptors are missed.
LAYER_SETTINGS = {
    b"validate_sync": True,
    b"syncval_shader_accesses_heuristic": True,
    b"enable_message_limit": False,
}


class Names:
    """Strings as Vulkan takes a list of them."""

    pointers: Any
    count: int

    def __init__(self, names: Iterable[str]) -> None:
        self.texts = [name.encode() for name in names]
        for text in self.texts:
            self.pointers[self.count] = text
            self.count += 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _receive(
    severity: uint32_t, kind: uint32_t, data: pointer[vk.DebugUtilsMessengerCallbackDataEXT], context: cython.p_void
) -> uint32_t:
    # The layer calls from its own threads while others wait for it, so this must not need the GIL.
    inbox: pointer[Inbox] = cast(pointer[Inbox], context)
    pythread.PyThread_acquire_lock(inbox.lock, 1)
    _append(inbox, data.pMessageIdName if data.pMessageIdName else data.pMessage + strlen(data.pMessage), ord("\n"))
    _append(inbox, data.pMessage, 0)
    pythread.PyThread_release_lock(inbox.lock)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _append(inbox: pointer[Inbox], text: cython.p_char, ending: cython.char) -> cython.void:
    length: cython.Py_ssize_t = strlen(text)
    start: cython.Py_ssize_t = extend(address(inbox.text), length + 1)
    memcpy(inbox.text.at + start, text, length)
    inbox.text.at[start + length] = ending


class Instance:
    api: vk.Api
    inbox: Inbox
    handle: int
    messenger: int
    abandoned: bool  # in a forked child, where the objects are the parent's

    def __init__(self, validate: cython.bint = False) -> None:
        self.inbox.lock = pythread.PyThread_allocate_lock()
        entry: uintptr_t = loader.entry_point()
        cast(pointer[uintptr_t], address(self.api.GetInstanceProcAddr))[0] = entry
        vk.load_instance(address(self.api), 0)
        self._create(validate)
        vk.load_instance(address(self.api), self.handle)
        if validate:
            info = self._messenger_info()
            result = self.api.CreateDebugUtilsMessengerEXT(self.handle, address(info), NULL, address(self.messenger))
            if result:
                raise error_for(result, "listen to the validation layer")
        found = cython.declare(uintptr_t[64])
        count: uint32_t = 64
        failed: cython.bint = self.api.EnumeratePhysicalDevices(self.handle, address(count), found) < 0
        self.physical_devices = [] if failed else [found[index] for index in range(count)]

    def _create(self, validate: cython.bint) -> None:
        self.extensions = set(OPTIONAL_EXTENSIONS) & self._offered(None)
        app = vk.new_ApplicationInfo()
        app.pEngineName, app.apiVersion = "Pumice", 1 << 22 | 3 << 12  # 1.3
        info = vk.new_InstanceCreateInfo()
        info.pApplicationInfo = address(app)
        if "VK_KHR_portability_enumeration" in self.extensions:
            info.flags = vk.INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR

        layer_name: bytes = LAYER
        layer: cython.p_char = layer_name
        messenger = self._messenger_info()
        settings = cython.declare(vk.LayerSettingEXT[3])
        truth = cython.declare(uint32_t[2], [0, 1])
        by_name = vk.new_LayerSettingsCreateInfoEXT()
        by_feature = vk.new_ValidationFeaturesEXT()
        feature: int32_t = vk.VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
        if validate:
            info.enabledLayerCount, info.ppEnabledLayerNames, info.pNext = 1, address(layer), address(messenger)
            self.extensions.add("VK_EXT_debug_utils")
            if "VK_EXT_layer_settings" in self._offered(LAYER):
                self.extensions.add("VK_EXT_layer_settings")
                for name, value in LAYER_SETTINGS.items():
                    setting: pointer[vk.LayerSettingEXT] = settings + by_name.settingCount
                    setting.pLayerName, setting.pSettingName = layer, name
                    setting.type, setting.valueCount = vk.LAYER_SETTING_TYPE_BOOL32_EXT, 1
                    setting.pValues = truth + cast(cython.int, value)
                    by_name.settingCount += 1
                by_name.pSettings, messenger.pNext = settings, address(by_name)
            else:
                self.extensions.add("VK_EXT_validation_features")
                by_feature.enabledValidationFeatureCount, by_feature.pEnabledValidationFeatures = 1, address(feature)
                messenger.pNext = address(by_feature)

        names: Names = Names(sorted(self.extensions))
        info.enabledExtensionCount, info.ppEnabledExtensionNames = names.count, names.pointers
        handle: uintptr_t = 0
        result = self.api.CreateInstance(address(info), NULL, address(handle))
        if result == vk.ERROR_LAYER_NOT_PRESENT or (validate and result == vk.ERROR_EXTENSION_NOT_PRESENT):
            raise UnsupportedError(f"validate=True needs the Khronos layer, which did not load. {loader.INSTALL_LAYER}")
        if result == vk.ERROR_INCOMPATIBLE_DRIVER:
            raise UnsupportedError(f"Vulkan has no driver on this machine. {loader.INSTALL_DRIVER}")
        if result:
            raise error_for(result, "start Vulkan")
        self.handle = handle

    def _offered(self, layer: bytes | None) -> set[str]:
        found = cython.declare(vk.ExtensionProperties[128])
        count: uint32_t = 128
        name: cython.p_char = NULL
        if layer is not None:
            name = layer
        if self.api.EnumerateInstanceExtensionProperties(name, address(count), found) < 0:
            return set()
        return {found[index].extensionName.decode() for index in range(count)}

    def _messenger_info(self) -> vk.DebugUtilsMessengerCreateInfoEXT:
        info = vk.new_DebugUtilsMessengerCreateInfoEXT()
        info.messageSeverity = vk.DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        info.messageSeverity |= vk.DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT
        info.messageType = vk.DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT
        info.messageType |= vk.DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT
        info.pfnUserCallback, info.pUserData = cast(cython.p_void, _receive), address(self.inbox)
        return info

    def raise_messages(self) -> None:
        """Raises what the validation layer has said since the last call."""
        if self.inbox.text.count:
            pythread.PyThread_acquire_lock(self.inbox.lock, 1)
            text: bytes = self.inbox.text.at[: self.inbox.text.count - 1]
            self.inbox.text.count = 0
            pythread.PyThread_release_lock(self.inbox.lock)
            messages = text.decode(errors="replace").split("\0")
            more = [f"... and {len(messages) - 5} more."] if len(messages) > 5 else []
            raise ValidationError("\n\n".join(messages[:5] + more))

    def adapters(self) -> list[Adapter]:
        return [self._describe(index) for index in range(len(self.physical_devices))]

    def _describe(self, index: cython.int) -> Adapter:
        gpu: uintptr_t = self.physical_devices[index]
        base = vk.new_PhysicalDeviceProperties2()
        v11 = vk.new_PhysicalDeviceVulkan11Properties()
        v12 = vk.new_PhysicalDeviceVulkan12Properties()
        v13 = vk.new_PhysicalDeviceVulkan13Properties()
        self.api.GetPhysicalDeviceProperties(gpu, address(base.properties))
        version: uint32_t = base.properties.apiVersion
        vulkan = (version >> 22 & 0x7F, version >> 12 & 0x3FF, version & 0xFFF)
        if vulkan >= (1, 3, 0):
            base.pNext, v11.pNext, v12.pNext = address(v11), address(v12), address(v13)
            self.api.GetPhysicalDeviceProperties2(gpu, address(base))
        limits: dict[str, Any] = base.properties.limits
        limits |= {
            "subgroupSize": v11.subgroupSize,
            "subgroupSupportedOperations": v11.subgroupSupportedOperations,
            "maxMemoryAllocationSize": v11.maxMemoryAllocationSize,
            "maxBufferSize": v13.maxBufferSize,
        }
        return Adapter(
            index=index,
            name=base.properties.deviceName.decode(),
            kind=KINDS[base.properties.deviceType],
            vulkan=vulkan,
            driver=f"{v12.driverName.decode()} {v12.driverInfo.decode()}".strip(),
            queues=tuple(pick_families(self.families(gpu))),
            heaps=self.memory(gpu)[0],
            limits=limits,
            uuid=cast(cython.p_char, v11.deviceUUID)[:16],
        )

    def families(self, gpu: uintptr_t) -> list[Family]:
        found = cython.declare(vk.QueueFamilyProperties[32])
        count: uint32_t = 0
        self.api.GetPhysicalDeviceQueueFamilyProperties(gpu, address(count), NULL)
        count = min(count, 32)
        self.api.GetPhysicalDeviceQueueFamilyProperties(gpu, address(count), found)
        families = []
        for index in range(count):
            grain: vk.Extent3D = found[index].minImageTransferGranularity
            whole_texels = grain.width == grain.height == grain.depth == 1
            families.append(Family(found[index].queueFlags, found[index].timestampValidBits, whole_texels))
        return families

    def memory(self, gpu: uintptr_t) -> tuple[tuple[Heap, ...], list[tuple[int, int]]]:
        """The heaps, and each memory type's (property flags, heap)."""
        found = vk.new_PhysicalDeviceMemoryProperties()
        self.api.GetPhysicalDeviceMemoryProperties(gpu, address(found))
        heaps = [
            Heap(found.memoryHeaps[i].size, bool(found.memoryHeaps[i].flags & vk.MEMORY_HEAP_DEVICE_LOCAL_BIT))
            for i in range(found.memoryHeapCount)
        ]
        types = [
            (found.memoryTypes[i].propertyFlags, found.memoryTypes[i].heapIndex) for i in range(found.memoryTypeCount)
        ]
        return tuple(heaps), types

    def device_extensions(self, gpu: uintptr_t) -> set[str]:
        found = cython.declare(vk.ExtensionProperties[512])
        count: uint32_t = 512
        if (result := self.api.EnumerateDeviceExtensionProperties(gpu, NULL, address(count), found)) < 0:
            raise error_for(result, "list the device's extensions")
        return {found[index].extensionName.decode() for index in range(count)}

    def close(self) -> None:
        _destroy(self)

    def __dealloc__(self) -> None:
        _destroy(self)
        pythread.PyThread_free_lock(self.inbox.lock)
        free(self.inbox.text.at)


@cython.cfunc
def _destroy(instance: Instance) -> None:
    if instance.handle and not instance.abandoned:
        if instance.messenger:
            instance.api.DestroyDebugUtilsMessengerEXT(instance.handle, instance.messenger, NULL)
        instance.api.DestroyInstance(instance.handle, NULL)
    instance.handle = 0
