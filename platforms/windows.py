"""Windows on x86-64: MinGW builds it, and wine runs it on Linux's lavapipe.

Linux's shaderc, validation layer and tools stand in for those of Windows, through the Winelib files in wine/.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import dev
from platforms import cross

PACKAGES = "wine wine64 wine64-tools libwine-dev gcc-mingw-w64-x86-64-win32 xdotool xvfb"
TARGET = cross.Target(
    name="windows",
    conda="win-64",
    wheels="x86_64-pc-windows-msvc",
    compiler="x86_64-w64-mingw32-gcc",
    headers="include",
    site_packages="Lib/site-packages",
    module_suffix=".pyd",
    flags=("-DMS_WIN64=", "-static-libgcc", f"-L{dev.HOME}/windows/python", "-lpython312"),
    left_out=("PySide6",),  # Qt needs icuuc.dll, which wine 8 lacks
)
PROGRAMS = ["glslangValidator", "glslc", "spirv-as", "spirv-dis", "spirv-link", "spirv-opt", "spirv-val", "xdotool"]
SOURCES = Path(__file__).with_name("wine")
BRIDGES = TARGET.output / "bridges"
# The first process that needs the desktop starts it, and lends it its pipes. A test would wait for those to close.
WITH_DESKTOP = """
import ctypes, subprocess, sys
ctypes.windll.user32.GetDesktopWindow()
sys.exit(subprocess.call([sys.executable, *sys.argv[1:]]))
"""


def run(arguments: list[str]) -> int:
    cross.require(["wine", "winegcc", TARGET.compiler, "xdotool", "Xvfb"], PACKAGES)
    cross.install(TARGET)
    (TARGET.prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # wine 8 lacks a function that it calls
    _build_bridges()
    cross.build(TARGET, shaderc=BRIDGES / "shaderc.dll")

    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "480x360x24", "-nolisten", "tcp", "-noreset"]
    with (
        subprocess.Popen(screen, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as xvfb,
        subprocess.Popen("cat", stdin=subprocess.PIPE) as cat,  # under wine, Python starts only if it writes to a pipe
    ):
        assert xvfb.stdout
        os.environ.update(_variables(), DISPLAY=f":{int(xvfb.stdout.readline())}")
        try:
            dev.refresh(TARGET.home / "wine/stamp", None, "Setting up wine", _set_up_wine)
            python = ["wine", str(TARGET.prefix / "python.exe"), "-c", WITH_DESKTOP, *arguments]
            return subprocess.call(python, stdin=subprocess.DEVNULL, stdout=cat.stdin, stderr=cat.stdin)
        finally:
            subprocess.call(["wineserver", "--kill"])  # that of WINEPREFIX alone
            xvfb.terminate()


def _build_bridges() -> None:
    def build() -> None:
        BRIDGES.mkdir(parents=True, exist_ok=True)
        header = (dev.PREFIX / "include/vulkan/vulkan_core.h").read_text()
        exports = {name: f"winevulkan.{name}" for name in re.findall(r"VKAPI_CALL (vk\w+)", header)}
        exports["vkGetInstanceProcAddr"] = "get_function"
        (BRIDGES / "vulkan-1.spec").write_text("".join(f"@ stdcall {name}() {to}\n" for name, to in exports.items()))
        lib = dev.PREFIX / "lib"
        common = ["winegcc", "-Wall", "-Werror", f"-I{dev.PREFIX}/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
        for name, options in {
            "shaderc.dll": ["-shared", f"{SOURCES}/shaderc.spec", "-lshaderc"],
            "vulkan-1.dll": ["-shared", f"{BRIDGES}/vulkan-1.spec"],
            "program.exe": [],
        }.items():
            dev.call(*common, (SOURCES / name).with_suffix(".c"), *options, "-o", BRIDGES / f"{name}.so")
            (BRIDGES / f"{name}.so").replace(BRIDGES / name)

    sources = [path.read_bytes() for path in sorted(SOURCES.iterdir())]
    dev.refresh(BRIDGES / "stamp", sources, "Compiling the bridges to Linux", build)
    for program in PROGRAMS:
        shutil.copy(BRIDGES / "program.exe", BRIDGES / f"{program}.exe")
    shutil.copy(BRIDGES / "vulkan-1.dll", TARGET.prefix)


def _variables() -> dict[str, str]:
    # Wine gets our loader and layer, and none of the libraries beside them.
    layer = (dev.PREFIX / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").read_text()
    (BRIDGES / "layer.json").write_text(layer.replace('"libVkLayer', f'"{dev.PREFIX}/lib/libVkLayer'))
    loader = BRIDGES / "libvulkan.so.1"
    loader.unlink(missing_ok=True)
    loader.symlink_to(dev.PREFIX / "lib" / loader.name)
    return {
        "LD_LIBRARY_PATH": str(BRIDGES),
        "PYTHONPATH": _windows_path(TARGET.output),
        "VK_DRIVER_FILES": str(next(dev.PREFIX.glob("share/vulkan/icd.d/lvp_icd*.json"))),
        "VK_LAYER_PATH": str(BRIDGES),
        "WINEPREFIX": str(TARGET.home / "wine"),
        "WINEDEBUG": os.environ.get("WINEDEBUG", "-all"),
        # numpy needs Microsoft's C runtime. After a crash, no debugger waits for a click.
        "WINEDLLOVERRIDES": "ucrtbase,vulkan-1=n,b;winedbg.exe,mscoree,mshtml,winemenubuilder.exe=d",
        "WINEPATH": _windows_path(BRIDGES),
    }


def _set_up_wine() -> None:
    dev.call("wine", "wineboot", "--init")
    dev.call("wine", "winecfg", "-v", "win10")


def _windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")
