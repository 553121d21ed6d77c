"""What to ask of the Khronos validation layer, and what to do with its messages."""

from __future__ import annotations

import re
import threading
from functools import cache
from typing import NamedTuple

from pumice.errors import UnsupportedError, ValidationError

LAYER = "VK_LAYER_KHRONOS_validation"
Version = tuple[int, int, int]
SYNCHRONIZATION_SINCE = (1, 4, 313)  # the oldest that is known to get Pumice's programs right
# An earlier layer would go on enforcing the rules that these lift, so under one the device does without them.
EXTENSIONS_SINCE = {"VK_EXT_swapchain_maintenance1": (1, 3, 290), "VK_KHR_ray_tracing_position_fetch": (1, 3, 250)}
SETTINGS = {
    b"validate_sync": True,
    b"syncval_shader_accesses_heuristic": True,  # without it, hazards through descriptors are missed
    b"syncval_message_extra_properties": True,  # for _UNSEEN_USE
    b"enable_message_limit": False,
}
PRINTING = {
    b"printf_enable": True,
    b"printf_to_stdout": False,
    b"printf_buffer_size": 1 << 20,  # for each draw or dispatch; the default holds about 20 lines
    b"enable_message_limit": False,
}
_CHECKS = (b"validate_core", b"stateless_param", b"object_lifetime", b"thread_safety")
# How a layer objects to an extension that is newer than itself, first at the device's creation and then elsewhere.
_TOO_NEW = "unknown VkStructureType|is not supported by this layer|is not a known extension string"
_FOLLOWS_FROM_TOO_NEW = (
    "VUID-VkDeviceCreateInfo-pNext-pNext|Invalid capability operand|VUID-VkShaderModuleCreateInfo-pCode-0(8739|8741)"
    "|VUID-VkShaderModuleCreateInfo-pCode-0(1090|4146)"
)
_UNKNOWN_LANGUAGE = "Invalid source language operand"  # such as Slang, to a layer from before it
_STARTING = "vkCreateDevice|Device Extension|vkGetPhysicalDevice(Features|Properties)2"
# The layer overlooks some uses of a descriptor, such as `coopMatLoad` and `length()`. It then records a write with no
# stage and no access, which no barrier can cover.
_NO_ACCESS = r"access = VK_PIPELINE_STAGE_2_NONE\(VK_ACCESS_2_NONE\)\n"
_UNSEEN_USE = (
    rf"(?s)DescriptorError\n.*\n{_NO_ACCESS}|\nprior_{_NO_ACCESS}.*prior_command = vkCmd(Dispatch|Draw|TraceRays)"
)
_ADJUSTING = "WARNING-Setting-Limit-Adjusted|VALIDATION-SETTINGS"  # the layer turns on the features that printing needs
_WARNING, _ERROR = 0x100, 0x1000  # VkDebugUtilsMessageSeverityFlagBitsEXT
_SHOWN = 5


class Message(NamedTuple):
    severity: int
    thread: int  # 0 for one that isn't Python's
    text: str


class Report:
    """Logs the layer's warnings, and keeps each error for the thread whose call caused it."""

    def __init__(self, version: Version, validates: bool = True, prints: bool = False) -> None:
        self.validates, self.prints = validates, prints
        self._name = f"The validation layer is version {_dotted(version)}"
        self.checks_synchronization = version >= SYNCHRONIZATION_SINCE
        self.unknown_extensions = {name for name, since in EXTENSIONS_SINCE.items() if version < since}
        self.overlooks_reads = False  # set by the first shader with such a use
        self.errors: list[Message] = []
        self._older_than_driver = False
        if prints and not self.checks_synchronization:
            raise UnsupportedError(
                f"{self._name}, and printf=True needs {_dotted(SYNCHRONIZATION_SINCE)}. The Vulkan SDK has a newer one."
            )
        if not self.checks_synchronization:
            _say_once(
                f"{self._name}. Its synchronization checks are off, since they report hazards that don't exist, and it "
                "doesn't check newer extensions. The Vulkan SDK has a layer that checks everything."
            )

    def settings(self) -> dict[bytes, int]:
        settings = dict[bytes, int](SETTINGS if self.validates and self.checks_synchronization else {})
        if self.prints:
            settings |= PRINTING if self.validates else PRINTING | dict.fromkeys(_CHECKS, False)
        return settings

    def add(self, message: Message) -> None:
        heading, _, body = message.text.partition("\n")
        if heading.endswith("DEBUG-PRINTF"):
            _warn(re.sub(r"(?s)^.*?(DebugPrintf:\n|MessageID = \w+ \| )", "", body).rstrip("\n"))
        elif message.severity < _WARNING or not self.validates or (self.prints and re.search(_ADJUSTING, heading)):
            pass
        elif re.search(_TOO_NEW, message.text) and re.search(_STARTING, message.text):
            self._older_than_driver = True
            if self.checks_synchronization:
                _say_once(f"{self._name}, so it doesn't check the driver's newer extensions.")
        elif self._older_than_driver and re.search(_FOLLOWS_FROM_TOO_NEW, message.text):
            pass  # Pumice has checked these against the registry
        elif not (re.search(_UNSEEN_USE, message.text) or _UNKNOWN_LANGUAGE in message.text):
            text = message.text.partition("\n[Extra properties]")[0]
            if message.severity >= _ERROR:
                self.errors.append(message._replace(text=text))
            else:
                _warn(f"The validation layer warns: {text}")

    def raise_errors(self, *, of_all_threads: bool) -> None:
        others = set() if of_all_threads else {thread.ident for thread in threading.enumerate()}
        others.discard(threading.get_ident())
        texts = []
        for error in [error for error in self.errors if error.thread not in others]:
            try:
                self.errors.remove(error)
            except ValueError:  # another thread has raised it
                continue
            texts.append(error.text)
        if texts:
            more = [f"... and {len(texts) - _SHOWN} more."] if len(texts) > _SHOWN else []
            raise ValidationError("\n\n".join(texts[:_SHOWN] + more))


def _warn(text: str) -> None:
    import logging  # here, since it is slow to load

    logging.getLogger("pumice").warning(text)


_say_once = cache(_warn)


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))
