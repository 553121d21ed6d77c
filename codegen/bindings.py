"""The C header and its Cython declarations: core Vulkan 1.3 and the few extensions that Pumice uses.

They differ from Khronos's header in ways that suit Cython:

- Names drop their prefix, since the module is the prefix: `vk.BufferCreateInfo`, `vk.FORMAT_UNDEFINED`.
- Handles are integers, so they convert to and from Python.
- `vk.new_BufferCreateInfo()` is a zeroed struct with its `sType` set.
- Commands are members of `vk.Api`, which `vk.load_instance` and `vk.load_device` fill.
"""

import re
from typing import Any

VERSIONS = {f"VK_VERSION_1_{minor}" for minor in range(4)}
EXTENSIONS = {
    "VK_EXT_conservative_rasterization",
    "VK_EXT_debug_utils",
    "VK_EXT_headless_surface",
    "VK_EXT_layer_settings",
    "VK_EXT_mesh_shader",
    "VK_EXT_metal_surface",
    "VK_KHR_acceleration_structure",
    "VK_KHR_cooperative_matrix",
    "VK_KHR_external_memory_fd",
    "VK_KHR_external_semaphore_fd",
    "VK_KHR_get_surface_capabilities2",
    "VK_KHR_portability_enumeration",
    "VK_KHR_ray_tracing_pipeline",
    "VK_KHR_ray_tracing_position_fetch",
    "VK_KHR_surface",
    "VK_KHR_swapchain",
    "VK_KHR_swapchain_maintenance1",
    "VK_KHR_wayland_surface",
    "VK_KHR_win32_surface",
    "VK_KHR_xcb_surface",
    "VK_KHR_xlib_surface",
    "VK_NV_cooperative_matrix2",
}
SCALARS = {"void", "char", "float", "double", "int", "size_t", "int32_t", "int64_t"}
SCALARS |= {"uint8_t", "uint16_t", "uint32_t", "uint64_t"}
PLAIN = {
    "VkBool32": "uint32_t",
    "VkSampleMask": "uint32_t",
    "VkDeviceSize": "uint64_t",
    "VkDeviceAddress": "uint64_t",
    "VisualID": "unsigned long",
    "Window": "unsigned long",
    "xcb_visualid_t": "uint32_t",
    "xcb_window_t": "uint32_t",
    "HINSTANCE": "void *",
    "HWND": "void *",
}
RETURNS = {"VkResult": "int32_t", "PFN_vkVoidFunction": "void*", **PLAIN}
KEYWORDS = {"from", "global", "import", "in", "is", "lambda", "pass"}


def render(registry: Any) -> tuple[str, str]:
    writer = _Writer(registry)
    for name, struct in registry.structs.items():
        if _wanted(struct):
            writer.struct(name)
    writer.commands([command for command in registry.commands.values() if _wanted(command)])
    writer.constants()
    notice = "Generated from the Vulkan registry by codegen/bindings.py."
    header = f"// {notice}\n#pragma once\n#include <stddef.h>\n#include <stdint.h>\n" + "\n".join(writer.c)
    declarations = (
        f"# {notice}\nfrom libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t\n\n"
        'cdef extern from "pumice/vulkan/vk.h" nogil:\n' + "\n".join(f"    {line}" for line in writer.pxd)
    )
    return header + "\n", declarations + "\n"


def _wanted(item: Any) -> bool:
    return bool(set(item.definingRequirements) & (VERSIONS | EXTENSIONS)) or bool(set(item.extensions) & EXTENSIONS)


class _Writer:
    def __init__(self, registry: Any) -> None:
        self.registry = registry
        self.c: list[str] = []
        self.pxd: list[str] = []
        self.written: set[str] = set()
        self.enums: dict[str, None] = {}

    def spell(self, item: Any) -> tuple[str, str]:
        """The type of a member or parameter, in C and in Cython."""
        name, registry = item.type, self.registry
        stars = "*" * item.fullType.count("*")
        if name in registry.structs:
            self.struct(name)
            return name + stars, name[2:] + stars
        if name in SCALARS:
            base = name
        elif name in PLAIN:
            base = PLAIN[name]
        elif name in registry.handles:
            base = "uintptr_t" if registry.handles[name].dispatchable else "uint64_t"
        elif name in registry.enums:
            self.enums[name] = None
            base = "int32_t"
        elif kind := registry.flags.get(name) or registry.bitmasks.get(name):
            self.enums[getattr(kind, "bitmaskName", name) or ""] = None
            base = f"uint{kind.bitWidth}_t"
        else:  # callbacks and the window systems' own types
            base, stars = "void", "*"
        return base + stars, base + stars

    def struct(self, name: str) -> None:
        if name in self.written:
            return
        self.written.add(name)
        struct = self.registry.structs[name]
        kind = "union" if struct.union else "struct"
        c_members, pxd_members = [], []
        for member in struct.members:
            c, pxd = ("void*", "void*") if member.name == "pNext" else self.spell(member)
            lengths = (n if n.isdigit() else self.registry.constants[n].value for n in member.fixedSizeArray)
            array = "".join(f"[{length}]" for length in lengths)
            alias = f'{member.name}_ "{member.name}"' if member.name in KEYWORDS else member.name
            c_members.append(f"{c} {member.name}{array};")
            pxd_members.append(f"    {pxd} {alias}{array}")
        tag = self.value("VkStructureType", struct.sType) if struct.sType else 0
        self.c.append(f"typedef {kind} {name} {{ {' '.join(c_members)} }} {name};")
        self.c.append(f"static inline {name} new_{name[2:]}(void) {{ {name} s = {{{tag}}}; return s; }}")
        self.pxd += [f'ctypedef {kind} {name[2:]} "{name}":', *pxd_members, f"{name[2:]} new_{name[2:]}()"]

    def value(self, enum: str, name: str) -> int:
        return int(next(field.value for field in self.registry.enums[enum].fields if field.name == name))

    def constants(self) -> None:
        def define(ctype: str, item: Any) -> None:
            extensions = set(getattr(item, "extensions", ()))
            if not re.search(r"_(KHR|EXT|[A-Z]*(AMDX?|ARM|NVX?|QCOM|HUAWEI))$", item.name) or extensions & EXTENSIONS:
                force(ctype, item)

        def force(ctype: str, item: Any) -> None:
            self.c.append(f"#define {item.name} (({ctype}){item.value}{'ULL' if ctype == 'uint64_t' else ''})")
            self.pxd.append(f'const {ctype} {item.name[3:]} "{item.name}"')

        for name in (
            "VK_WHOLE_SIZE",
            "VK_QUEUE_FAMILY_IGNORED",
            "VK_QUEUE_FAMILY_EXTERNAL",
            "VK_REMAINING_ARRAY_LAYERS",
        ):
            force(self.registry.constants[name].type, self.registry.constants[name])
        for name in dict.fromkeys([*self.enums, "VkResult"]):
            emit = force if name.endswith(("KHR", "EXT")) else define
            if name in self.registry.enums and name != "VkStructureType":
                for field in self.registry.enums[name].fields:
                    emit("int32_t", field)
            elif mask := self.registry.bitmasks.get(name):
                for flag in mask.flags:
                    emit(f"uint{mask.bitWidth}_t", flag)

    def commands(self, commands: list[Any]) -> None:
        c_members, pxd_members = [], []
        for command in commands:
            types = [
                [spelt + "*" * len(param.fixedSizeArray) for spelt in self.spell(param)] for param in command.params
            ]
            returns = RETURNS.get(command.returnType, command.returnType)
            c_members.append(f"  {returns} (*{command.name})({', '.join(c for c, _ in types)});")
            signature = ", ".join(pxd for _, pxd in types)
            pxd_members.append(f'    {returns} (*{command.name[2:]} "{command.name}")({signature}) noexcept nogil')
        self.c += ["typedef struct VkApi {", *c_members, "} VkApi;"]
        self.pxd += ['ctypedef struct Api "VkApi":', *pxd_members]
        for level, finder in (("instance", "vkGetInstanceProcAddr"), ("device", "vkGetDeviceProcAddr")):
            self.c.append(f"static inline void load_{level}(VkApi *api, uintptr_t owner) {{")
            for command in commands:
                is_device = command.device and command.name != "vkGetDeviceProcAddr"
                is_debug = "DebugUtils" in command.name  # an instance extension, though it acts on devices
                if command.name != "vkGetInstanceProcAddr" and (is_device and not is_debug) == (level == "device"):
                    find = f'api->{finder}(owner, "{command.name}")'
                    self.c.append(f"  {{ void *found = {find}; if (found) *(void **)&api->{command.name} = found; }}")
            self.c.append("}")
            self.pxd.append(f"void load_{level}(Api *api, uintptr_t owner)")
