"""The simulated discrete GPU: building it, and steering it from a test. See README.md."""

import contextlib
import ctypes
import functools
import hashlib
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.discrete.profiles import PROFILES

ADAPTER = "Simulated"
QUEUES = ("graphics", "compute", "transfer")
RESULTS = {
    "timeout": 2,
    "suboptimal": 1000001003,
    "out_of_host_memory": -1,
    "out_of_device_memory": -2,
    "initialization_failed": -3,
    "device_lost": -4,
    "memory_map_failed": -5,
    "too_many_objects": -10,
    "surface_lost": -1000000000,
    "out_of_date": -1000001004,
    "out_of_pool_memory": -1000069000,
}
PRESENT_FENCES = ("VK_KHR_swapchain_maintenance1", "VK_EXT_swapchain_maintenance1", "swapchainMaintenance1")

_OTHER_KEYS = r"VK_\w+|(format|heap|type)\d+|heaps|types|families|transferGranularity|imagesAnywhere"
_SOURCES = Path(__file__).parent


def _installed(pattern):
    return next((path for prefix in (sys.prefix, "/usr") for path in sorted(Path(prefix).glob(pattern))), None)


def _members(headers):
    """A line for each number in each struct of features or properties, for adapter.c."""
    text = "".join((headers / f"vulkan_{part}.h").read_text() for part in ("core", "beta"))
    structs = dict(re.findall(r"typedef struct VkPhysicalDevice(\w+) \{(.*?)\}", text, re.DOTALL))
    tags = {tag.replace("_", ""): tag for tag in re.findall(r"VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_(\w+) = \d", text)}
    number = r"(?:VkBool32|VkDeviceSize|uint32_t|uint64_t|VkPhysicalDeviceType|Vk\w+(?:Flags|Independence)) +(\w+);"
    inner = {"Features2": {"features.": "Features"}}
    inner["Properties2"] = {"properties.": "Properties", "properties.limits.": "Limits"}
    return "".join(
        f'MEMBER(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_{tags[name.upper()]}, VkPhysicalDevice{name}, {path}{m}, "{m}")\n'
        for name in structs
        if name.upper() in tags and re.search("Features|Properties", name)
        for path, part in inner.get(name, {"": name}).items()
        for m in re.findall(number, structs[part])
    )


def report(pairs):
    """The value of DISCRETE_REPORT that makes a child process's driver say this."""
    return "".join(f" {name}={int(value)}" for name, value in pairs.items())


@functools.cache
def build():
    """The folder with `driver.so`, `driver.json` and `lavapipe.json`, or None without lavapipe and the headers."""
    headers = _installed("include/vulkan/vulkan_core.h")
    lavapipe = _installed("lib/libvulkan_lvp.so") or _installed("lib*/*/libvulkan_lvp.so")
    if sys.platform != "linux" or not headers or not lavapipe:
        return None
    command = ["cc", "-O2", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,nodelete"]
    command += [f"-I{headers.parents[1]}", f'-DLAVAPIPE_PATH="{lavapipe}"']
    libraries = {"driver": "./driver.so", "lavapipe": lavapipe}  # relative, so that a copied tree loads its own
    inputs = [command, libraries, [path.read_bytes() for path in [*sorted(_SOURCES.glob("*.[ch]")), Path(__file__)]]]
    folder = _SOURCES.parents[2] / "build/discrete" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    if not (folder / "driver.so").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, library in libraries.items():
            manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": str(library), "api_version": "1.3.0"}}
            (folder / f"{name}.json").write_text(json.dumps(manifest))
        with tempfile.TemporaryDirectory(dir=folder) as scratch:  # so that no other process loads half a file
            built = Path(scratch, "driver.so")
            Path(scratch, "members.h").write_text(_members(headers.parent))
            subprocess.run(
                [*command, f"-I{scratch}", *_SOURCES.glob("*.c"), "-o", built, "-ldl", "-lpthread"], check=True
            )
            built.replace(folder / "driver.so")
    return folder


def install(*, alone=True):
    """Shows the simulated GPU to this process and its children, and returns whether that could be done.

    `alone` hides every other driver but the lavapipe inside it. Drivers that the user has pinned are left as they are.
    """
    if not (folder := build()):
        return False
    driver = str(folder / "driver.json")
    if "VK_DRIVER_FILES" in os.environ:
        return driver in os.environ["VK_DRIVER_FILES"]
    if alone:
        os.environ["VK_DRIVER_FILES"] = os.pathsep.join([str(folder / "lavapipe.json"), driver])
    elif driver not in (added := os.environ.get("VK_ADD_DRIVER_FILES", "")):
        os.environ["VK_ADD_DRIVER_FILES"] = os.pathsep.join(filter(None, [added, driver]))
    return True


class Control:
    """The knobs and dials of the driver in this process. They are shared by all of its devices."""

    def __init__(self):
        self.library = library = ctypes.CDLL(build() / "driver.so")
        for name in ("counter_names", "object_names", "fault_name", "take_log", "take_labels"):
            getattr(library, f"discrete_{name}").restype = ctypes.c_char_p
        for name in ("counter", "objects", "calls"):
            getattr(library, f"discrete_{name}").restype = ctypes.c_long
        library.discrete_has_member.restype = ctypes.c_bool
        library.discrete_inject.argtypes = [ctypes.c_int, ctypes.c_long, ctypes.c_long, ctypes.c_int]
        names = itertools.takewhile(bool, map(library.discrete_fault_name, itertools.count()))
        self.functions = [name.decode() for name in names]
        self._calls_before, self._report, self._hidden = {}, {}, {}

    def reset(self):
        """Puts every knob back, zeroes the counters, and leaves the devices made so far out of `objects`."""
        self.lag()
        self._report = {}
        self.hide()
        self.heal()
        self.hide_window(False)
        self.record(False)
        self.reset_counters()
        self.library.discrete_ignore_earlier_devices()

    def lag(self, graphics=0, compute=0, transfer=0):
        """Delays each submit by so many milliseconds."""
        for family, milliseconds in enumerate((graphics, compute, transfer)):
            self.library.discrete_set_lag(family, ctypes.c_double(milliseconds))

    @contextlib.contextmanager
    def paused(self, *queues):
        """Nothing submitted to these queues, or to any if none is named, starts until the block ends."""
        families = [QUEUES.index(queue) for queue in queues or QUEUES]
        for family in families:
            self.library.discrete_pause(family, True)
        try:
            yield
        finally:
            for family in families:
                self.library.discrete_pause(family, False)

    def hide_window(self, hidden=True):
        """Presents block while it is hidden, as on Wayland."""
        self.library.discrete_hide_window(hidden)

    def vram(self, size):
        """Sets the bytes that each device can allocate in its device-local heap."""
        self.report(heap0=size)

    def report(self, profile=None, **pairs):
        """The devices made afterwards say this of themselves, on top of one of PROFILES. See README.md."""
        self._report |= (PROFILES[profile] if profile else {}) | pairs
        said = self._report | self._hidden
        for name in said:
            if not re.fullmatch(_OTHER_KEYS, name) and not self.library.discrete_has_member(name.encode()):
                raise ValueError(f"{name} is neither a feature, a limit nor an extension")
        self.library.discrete_report(report(said).encode())

    def hide(self, *names):
        """Hides just these device extensions and features from the devices made afterwards."""
        self._hidden = dict.fromkeys(names, 0)
        self.report()

    def inject(self, function, result, first=1, last=None):
        """Makes calls `first` to `last` from now return `result`. `last` defaults to `first` and may be infinite."""
        index = self.functions.index(function)
        now = self.library.discrete_calls(index)
        self.library.discrete_inject(index, now + first, now + min(last or first, 1 << 60), RESULTS[result])

    def heal(self):
        """Drops every injected result."""
        for index in range(len(self.functions)):
            self.library.discrete_inject(index, 0, 0, 0)

    def calls(self):
        """How often each of `functions` has been called since the counters were reset."""
        totals = zip(self.functions, map(self.library.discrete_calls, itertools.count()), strict=False)
        return {name: total - self._calls_before.get(name, 0) for name, total in totals}

    def counters(self):
        """Totals of barriers, allocations, submits and waits; see COUNTER_NAMES in driver.h."""
        names = self.library.discrete_counter_names().decode().split()
        return {name: self.library.discrete_counter(index) for index, name in enumerate(names)}

    def reset_counters(self):
        self.library.discrete_reset_counters()
        self._calls_before = {name: self.library.discrete_calls(index) for index, name in enumerate(self.functions)}

    def objects(self):
        """The live Vulkan objects by kind, such as `{"Device": 1, "Image": 3}`. What a closed device leaked stays."""
        names = self.library.discrete_object_names().decode().split()
        return {name: count for index, name in enumerate(names) if (count := self.library.discrete_objects(index))}

    def record(self, on=True):
        """Starts or stops the log of recorder.c. Start it before making the device."""
        self.library.discrete_record(on)

    def take_labels(self):
        """Since the last time: ("name", VkObjectType, text), ("begin", 0, text) and ("end", 0, "")."""
        # Other tests give names of several lines.
        lines = re.findall(r"^(name|begin|end) (\d+) (.*)", self.library.discrete_take_labels().decode(), re.MULTILINE)
        return [(what, int(kind), text) for what, kind, text in lines]

    def take_log(self):
        """The calls logged since the last time, each a list of a name and rows of numbers."""
        return json.loads(b"[%b]" % self.library.discrete_take_log()[:-1])
