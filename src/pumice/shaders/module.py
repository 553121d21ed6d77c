"""What a compiled shader needs from a pipeline, and what it does to each resource."""

import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pumice.shaders.blocks import Block
from pumice.shaders.constants import Constant
from pumice.shaders.layouts import Varying
from pumice.shaders.needs import Needs
from pumice.shaders.pointers import Pointers
from pumice.shaders.rays import RayCalls


@dataclass(frozen=True)
class Resource:
    """One binding. What it is comes from its type, and how it is used from the instructions."""

    name: str
    block_name: str  # "" unless it is a buffer
    set: int
    binding: int
    # "uniform", "storage", "combined", "sampled_image", "sampler", "storage_image", "uniform_texel" or "storage_texel"
    kind: str
    count: int  # 0 for a runtime array
    is_array: bool
    used: bool  # asking for its size is a use, but neither a read nor a write
    reads: bool
    writes: bool
    atomic: bool
    compare: bool  # sampled with a depth reference
    filtered: bool  # sampled, and not only fetched
    block: Block | None = None
    view_kind: str | None = None
    multisampled: bool = False
    sample_kind: str | None = None  # "f", "i" or "u"
    format: str | None = None
    aliases: tuple[str, ...] = ()  # the names of all the blocks at this binding, if there are several

    def aliased(self, other: "Resource") -> "Resource":
        """Two declarations of one binding as one, which has the larger block and the uses of both."""
        uses = ("used", "reads", "writes", "atomic", "compare", "filtered")
        larger = other if self.block and other.block and other.block.size > self.block.size else self
        return replace(larger, **{use: getattr(self, use) or getattr(other, use) for use in uses})


@dataclass(frozen=True, eq=False)
class Module:
    """One entry point of a SPIR-V module, with its constants settled. It is plain data, which the cache can hold."""

    code: bytes = field(repr=False)
    label: str
    stage: str
    entry: str
    resources: tuple[Resource, ...]
    push: Block | None
    inputs: tuple[Varying, ...]
    outputs: tuple[Varying, ...]
    constants: dict[str, Constant]  # one without a name goes by its id in decimal
    requirements: tuple[str, ...]
    needs: Needs
    local_size: tuple[int, int, int]
    writes_point_size: bool
    writes_layer: bool
    reads_view_index: bool
    shared_bytes: int
    payload_bytes: int  # that a task shader hands to a mesh shader
    input_primitive: str | None  # "points", "lines", "lines_adjacency", "triangles" or "triangles_adjacency"
    output_primitive: str | None  # "points", "lines" or "triangles", if the shader says
    has_empty_array: bool  # which its constants made so
    stripped: bool  # of names
    prints: bool  # calls debugPrintfEXT
    ray_calls: RayCalls
    unused_inputs: frozenset[int]  # the ids of those variables
    unwritten: frozenset[int]  # those of storage that no instruction writes, and that aren't declared so
    _sites: dict[str, list[tuple[int, int]]] = field(repr=False)  # the words that hold a resource's set and binding
    numbered: bool = True  # False if the compiler chose every binding number
    pointers: Pointers | None = None  # if it has buffer references

    def renumbered(self, bindings: Mapping[str, tuple[int, int]]) -> bytes:
        """The code with each listed resource moved to that set and binding."""
        code = bytearray(self.code)
        for name in bindings.keys() & self._sites.keys():
            for set_word, binding_word in self._sites[name]:
                struct.pack_into("<I", code, 4 * set_word, bindings[name][0])
                struct.pack_into("<I", code, 4 * binding_word, bindings[name][1])
        return bytes(code)
