"""Turns Vulkan's result codes into Pumice's errors."""

from pumice._flag_table import RESULTS
from pumice.errors import DeviceLostError, Error, OutOfMemoryError, UnsupportedError

_NAMES = {value: name for name, value in RESULTS.items()}
_EXHAUSTED = ("OUT_OF_HOST", "OUT_OF_DEVICE", "OUT_OF_POOL", "TOO_MANY", "FRAGMENT", "MEMORY_MAP")
_MISSING = ("NOT_PRESENT", "NOT_SUPPORTED", "INCOMPATIBLE", "INITIALIZATION")


def error_for(result: int, action: str) -> Error:
    name = _NAMES.get(result, f"VkResult {result}")
    message = f"The driver could not {action}: {name}."
    if name == "VK_ERROR_DEVICE_LOST":
        return DeviceLostError(f"{message} A shader may have run too long. Close the device and make another.")
    if any(word in name for word in _EXHAUSTED):
        return OutOfMemoryError(f"{message} Close what is no longer needed, and try again.")
    return UnsupportedError(message) if any(word in name for word in _MISSING) else Error(message)
