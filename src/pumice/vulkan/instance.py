"""The Vulkan instance: its adapters, and the validation layer with its messages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.cpython import pythread
from cython.cimports.libc.stdint import uint32_t, uintptr_t
from cython.cimports.libc.stdio import snprintf
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, strlen
from cython.cimports.pumice.sync.support import extend
from cython.cimports.pumice.vulkan import vk
from cython.cimports.pumice.vulkan.inbox import Inbox, PyGILState_GetThisThreadState, PyThread_get_thread_ident

from pumice._feature_table import COMPONENT_TYPES
from pumice.errors import UnsupportedError
from pumice.vulkan import features, loader, validation
from pumice.vulkan.adapter import KINDS, Adapter, Family, Heap, pick_families
from pumice.vulkan.results import error_for

_NO_LAYER = f"validate=True and printf=True need the Khronos validation layer, which %s. {loader.INSTALL_LAYER}"


class Names:
    """Strings as Vulkan takes a list of them."""

    pointers: pointer[cython.p_char]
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
    thread: cython.size_t = PyThread_get_thread_ident() if PyGILState_GetThisThreadState() else 0
    heading = cython.declare(cython.char[32])  # type: ignore[type-arg, misc, valid-type]
    snprintf(heading, 32, "%u %zu", severity, thread)
    pythread.PyThread_acquire_lock(inbox.lock, 1)
    _append(inbox, heading, ord(" "))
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
    report: validation.Report
    abandoned: bool  # in a forked child, where the objects are the parent's

    def __init__(self, validate: cython.bint = False, printf: cython.bint = False, rays: cython.bint = True) -> None:
        self.rays = rays
        self.inbox.lock = pythread.PyThread_allocate_lock()
        entry: uintptr_t = loader.entry_point()
        cast(pointer[uintptr_t], address(self.api.GetInstanceProcAddr))[0] = entry
        vk.load_instance(address(self.api), 0)
        if validate or printf:
            self.report = validation.Report(self._layer_version(), validate, printf)
        self._create(self.report is not None)
        vk.load_instance(address(self.api), self.handle)
        if self.report is not None:
            info = self._messenger_info()
            result = self.api.CreateDebugUtilsMessengerEXT(self.handle, address(info), NULL, address(self.messenger))
            if result:
                raise error_for(result, "listen to the validation layer")
        found = cython.declare(uintptr_t[64])
        count: uint32_t = 64
        failed: cython.bint = self.api.EnumeratePhysicalDevices(self.handle, address(count), found) < 0
        self.physical_devices = [] if failed else [found[index] for index in range(count)]

    def _create(self, validate: cython.bint) -> None:
        """`validate` loads the layer, which `report` may ask only to print."""
        self.extensions = features.INSTANCE_EXTENSIONS & self._offered()
        app = vk.new_ApplicationInfo()
        app.pEngineName, app.apiVersion = "Pumice", 1 << 22 | 3 << 12  # 1.3
        info = vk.new_InstanceCreateInfo()
        info.pApplicationInfo = address(app)
        if "VK_KHR_portability_enumeration" in self.extensions:
            info.flags = vk.INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR

        layer_name: bytes = validation.LAYER.encode()
        layer: cython.p_char = layer_name
        messenger = self._messenger_info()
        settings = cython.declare(vk.LayerSettingEXT[16])
        values = cython.declare(uint32_t[16])
        by_name = vk.new_LayerSettingsCreateInfoEXT()
        if validate:
            info.enabledLayerCount, info.ppEnabledLayerNames, info.pNext = 1, address(layer), address(messenger)
            self.extensions.add("VK_EXT_debug_utils")
            # The layer reads these without VK_EXT_layer_settings, which a loader from before it would refuse.
            for name, value in self.report.settings().items():
                setting: pointer[vk.LayerSettingEXT] = settings + by_name.settingCount
                setting.pLayerName, setting.pSettingName = layer, name
                setting.type = (
                    vk.LAYER_SETTING_TYPE_BOOL32_EXT if type(value) is bool else vk.LAYER_SETTING_TYPE_UINT32_EXT
                )
                values[by_name.settingCount] = value
                setting.valueCount, setting.pValues = 1, values + by_name.settingCount
                by_name.settingCount += 1
            if by_name.settingCount:
                by_name.pSettings, messenger.pNext = settings, address(by_name)

        names: Names = Names(sorted(self.extensions))
        info.enabledExtensionCount, info.ppEnabledExtensionNames = names.count, names.pointers
        handle: uintptr_t = 0
        result = self.api.CreateInstance(address(info), NULL, address(handle))
        if result == vk.ERROR_LAYER_NOT_PRESENT:
            raise UnsupportedError(_NO_LAYER % "is installed but did not load (VK_LOADER_DEBUG=error says why)")
        if result == vk.ERROR_INCOMPATIBLE_DRIVER:
            raise UnsupportedError(f"Vulkan has no driver on this machine. {loader.INSTALL_DRIVER}")
        if result:
            raise error_for(result, "start Vulkan")
        self.handle = handle

    def _offered(self) -> set[str]:
        found = cython.declare(vk.ExtensionProperties[128])
        count: uint32_t = 128
        if self.api.EnumerateInstanceExtensionProperties(NULL, address(count), found) < 0:
            return set()
        return {found[index].extensionName.decode() for index in range(count)}

    def _layer_version(self) -> validation.Version:
        found = cython.declare(vk.LayerProperties[128])
        count: uint32_t = 128
        if self.api.EnumerateInstanceLayerProperties(address(count), found) >= 0:
            for index in range(count):
                if found[index].layerName.decode() == validation.LAYER:
                    return _version(found[index].specVersion)
        raise UnsupportedError(_NO_LAYER % "was not found")

    def _messenger_info(self) -> vk.DebugUtilsMessengerCreateInfoEXT:
        info = vk.new_DebugUtilsMessengerCreateInfoEXT()
        info.messageSeverity = vk.DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
        info.messageSeverity |= vk.DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT
        info.messageType = vk.DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT
        info.messageType |= vk.DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT
        if self.report is not None and self.report.prints:
            info.messageSeverity |= vk.DEBUG_UTILS_MESSAGE_SEVERITY_INFO_BIT_EXT
        info.pfnUserCallback, info.pUserData = cast(cython.p_void, _receive), address(self.inbox)
        return info

    def raise_messages(self) -> None:
        """Raises the validation layer's errors, but for those of another thread's calls, and logs its warnings."""
        if self.report is not None:
            if self.inbox.text.count:
                self._take_messages()
            if self.report.errors:
                self.report.raise_errors(of_all_threads=not self.handle)

    def _take_messages(self) -> None:
        pythread.PyThread_acquire_lock(self.inbox.lock, 1)
        taken: bytes = self.inbox.text.at[: self.inbox.text.count - 1]
        self.inbox.text.count = 0
        pythread.PyThread_release_lock(self.inbox.lock)
        for message in taken.decode(errors="replace").split("\0"):
            severity, thread, text = message.split(" ", 2)
            self.report.add(validation.Message(int(severity), int(thread), text))

    def adapters(self) -> list[Adapter]:
        return [self._describe(index) for index in range(len(self.physical_devices))]

    def _describe(self, index: cython.int) -> Adapter:
        gpu: uintptr_t = self.physical_devices[index]
        base = vk.new_PhysicalDeviceProperties2()
        self.api.GetPhysicalDeviceProperties(gpu, address(base.properties))
        vulkan = _version(base.properties.apiVersion)
        extensions = self.device_extensions(gpu) if vulkan >= (1, 3, 0) else set()
        chain = features.Properties(extensions)
        if vulkan >= (1, 3, 0):
            base.pNext = cast(cython.p_void, cast(uintptr_t, chain.address))
            self.api.GetPhysicalDeviceProperties2(gpu, address(base))
        properties = chain.values()
        limits: dict[str, Any] = base.properties.limits
        limits |= {name: value for name, value in properties.items() if not isinstance(value, bytes)}
        limits["cooperativeMatrixProperties"] = self._matrices(gpu) if "VK_KHR_cooperative_matrix" in extensions else []
        flexible = self._flexible_matrices(gpu) if "VK_NV_cooperative_matrix2" in extensions else []
        limits["cooperativeMatrixFlexibleDimensionsProperties"] = flexible
        driver = [properties[name].partition(b"\0")[0].decode() for name in ("driverName", "driverInfo")]
        return Adapter(
            index=index,
            name=base.properties.deviceName.decode(),
            kind=KINDS[base.properties.deviceType],
            vulkan=vulkan,
            driver=" ".join(driver).strip(),
            queues=tuple(pick_families(self.families(gpu))),
            heaps=self.memory(gpu)[0],
            limits=limits,
            uuid=properties["deviceUUID"],
        )

    def _matrices(self, gpu: uintptr_t) -> list[dict[str, Any]]:
        """The products that cooperative matrices can do: (M×K) @ (K×N) + (M×N)."""
        found = cython.declare(vk.CooperativeMatrixPropertiesKHR[256])
        count: uint32_t = 256
        for index in range(count):
            found[index] = vk.new_CooperativeMatrixPropertiesKHR()
        if self.api.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(gpu, address(count), found) < 0:
            return []
        return [
            {"MSize": one.MSize, "NSize": one.NSize, "KSize": one.KSize}
            | _product(one.AType, one.BType, one.CType, one.ResultType, one.saturatingAccumulation, one.scope)
            for one in found[:count]
        ]

    def _flexible_matrices(self, gpu: uintptr_t) -> list[dict[str, Any]]:
        """The same, for sizes that are multiples."""
        found = cython.declare(vk.CooperativeMatrixFlexibleDimensionsPropertiesNV[256])
        count: uint32_t = 256
        for index in range(count):
            found[index] = vk.new_CooperativeMatrixFlexibleDimensionsPropertiesNV()
        if self.api.GetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV(gpu, address(count), found) < 0:
            return []
        return [
            {"MGranularity": one.MGranularity, "NGranularity": one.NGranularity, "KGranularity": one.KGranularity}
            | _product(one.AType, one.BType, one.CType, one.ResultType, one.saturatingAccumulation, one.scope)
            | {"workgroupInvocations": one.workgroupInvocations}
            for one in found[:count]
        ]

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
        """Those that Pumice enables on it."""
        found = cython.declare(vk.ExtensionProperties[512])
        count: uint32_t = 512
        if (result := self.api.EnumerateDeviceExtensionProperties(gpu, NULL, address(count), found)) < 0:
            raise error_for(result, "list the device's extensions")
        offered = {found[index].extensionName.decode() for index in range(count)}
        if self.report is not None:
            offered -= self.report.unknown_extensions
        if not self.rays:
            offered.discard("VK_KHR_acceleration_structure")  # and so all that depends on it
        return features.device_extensions(offered, self.extensions)

    def close(self) -> None:
        _destroy(self)

    def __dealloc__(self) -> None:
        _destroy(self)
        pythread.PyThread_free_lock(self.inbox.lock)
        free(self.inbox.text.at)


def _product(a: int, b: int, c: int, result: int, saturating: int, scope: int) -> dict[str, Any]:
    types = {"AType": a, "BType": b, "CType": c, "ResultType": result}
    return {name: COMPONENT_TYPES.get(type, "unknown") for name, type in types.items()} | {
        "saturatingAccumulation": saturating,
        "scope": "subgroup" if scope == vk.SCOPE_SUBGROUP_KHR else "workgroup",
    }


def _version(packed: uint32_t) -> validation.Version:
    return packed >> 22 & 0x7F, packed >> 12 & 0x3FF, packed & 0xFFF


@cython.cfunc
def _destroy(instance: Instance) -> None:
    if instance.handle and not instance.abandoned:
        if instance.messenger:
            instance.api.DestroyDebugUtilsMessengerEXT(instance.handle, instance.messenger, NULL)
        instance.api.DestroyInstance(instance.handle, NULL)
    instance.handle = 0
