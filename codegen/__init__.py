"""Writes what follows from the Vulkan registry and the SPIR-V grammar, so that building needs no SDK."""

from pathlib import Path

from vulkan_object import get_vulkan_object

from codegen import bindings, cimports, features, spirv, tables


def generate(package: Path) -> None:
    registry = get_vulkan_object()
    header, declarations = bindings.render(registry)
    outputs = {
        "vulkan/vk.h": header,
        "vulkan/vk.pxd": declarations,
        "_format_table.py": tables.formats(registry),
        "_feature_table.py": features.render(registry),
        "_flag_table.py": tables.flags(registry),
        "_spirv_table.py": spirv.tables(registry),
    }
    for name, text in outputs.items():
        path = package / name
        if not path.exists() or path.read_text() != text:  # a needless write would recompile everything
            path.write_text(text)
    cimports.write_stubs()
