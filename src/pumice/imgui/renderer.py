"""Records Dear ImGui's draw lists.

Its styles and its antialiasing assume that blending is done on sRGB's encoded numbers. So an sRGB target is drawn to
through its UNORM view. A window's image may have none, and then the part under the panels is copied out and back.
"""

from __future__ import annotations

import ctypes
import math
import struct
from typing import Any

import numpy as np
from imgui_bundle import imgui

from pumice import formats
from pumice.commands.command_list import Commands
from pumice.device import Device
from pumice.errors import UsageError, shown
from pumice.formats import FormatInfo
from pumice.imgui.textures import SHADERS, Texture, Textures, check_view
from pumice.interop.shades import is_linear
from pumice.resources.buffer import Buffer
from pumice.resources.image import Image, View
from pumice.resources.resource import backing_of

VERTEX = np.dtype([("position", "f4", 2), ("uv", "f4", 2), ("color", "u1", 4)])
INDEX = np.dtype(f"u{imgui.INDEX_SIZE}")
PUSH = struct.Struct("4f2I")
Draw = tuple[Texture, tuple[int, int, int, int], int, int, int]  # and its scissor, count, first index and base vertex


class Renderer:
    def __init__(self, gpu: Device, name: str) -> None:
        self._gpu, self._name = gpu, name
        shaders = SHADERS / "ui.vert.spv", SHADERS / "ui.frag.spv"
        pipeline = gpu.graphics(*shaders, blend="alpha", depth_test=False, name=name)
        self.textures = Textures(gpu, pipeline)
        self._buffers: dict[np.dtype[Any], Buffer] = {}
        self._scratch: Image | None = None
        flags = imgui.BackendFlags_
        imgui.get_io().backend_flags |= flags.renderer_has_textures | flags.renderer_has_vtx_offset
        system = imgui.get_platform_io()
        system.renderer_texture_max_width = system.renderer_texture_max_height = 4096  # which every device allows

    def check(self, cmd: Any, target: Any) -> None:
        if not isinstance(cmd, Commands):
            raise TypeError(f"draw takes a list from frame.commands(), outside any pass, not {shown(cmd)}.")
        check_view(self._gpu, "target", target)
        format = formats.info(target.format)
        if len(target.size) != 2 or target.layers > 1 or not format.is_color or format.is_integer:
            raise UsageError(f"ImGui draws to one 2D layer of colour, and can't blend into {target!r}.")

    def draw(self, cmd: Commands, target: View, data: imgui.ImDrawData) -> None:
        self.textures.update_atlases(data.textures or ())
        try:
            lists = list(data.cmd_lists)
            if not (draws := self._draws(data, lists, *target.size)):
                return
            for texture in {draw[0] for draw in draws}:
                texture.refresh(cmd)
        finally:
            self.textures.end_frame()
        vertices = self._upload(cmd, [each.vtx_buffer for each in lists], VERTEX)
        indices = self._upload(cmd, [each.idx_buffer for each in lists], INDEX)
        format = formats.info(target.format)
        twin = format.twin if format.numeric == "srgb" else None
        if twin is None or twin.value in backing_of(target).shape.formats:
            self._render(
                cmd, target if twin is None else target.view(format=twin.format), data, draws, vertices, indices
            )
            return
        scratch, bounds = self._scratch_for(target, twin), _bounds([draw[1] for draw in draws])
        under, over = target.region(*bounds), scratch.region(*bounds)
        cmd.copy(under, over)
        self._render(cmd, scratch, data, draws, vertices, indices)
        cmd.copy(over, under)

    def _draws(self, data: imgui.ImDrawData, lists: list[imgui.ImDrawList], width: int, height: int) -> list[Draw]:
        draws: list[Draw] = []
        origin, size = data.display_pos, data.display_size
        x, y, across, down = origin.x, origin.y, width / size.x, height / size.y
        first_index = first_vertex = 0
        for each in lists:
            for command in each.cmd_buffer:
                clip = command.clip_rect
                left, top = int(max((clip.x - x) * across, 0)), int(max((clip.y - y) * down, 0))
                right = math.ceil(min((clip.z - x) * across - 0.01, width))
                bottom = math.ceil(min((clip.w - y) * down - 0.01, height))
                if right > left and bottom > top and (count := command.elem_count):
                    if (texture := self.textures.by_number.get(number := command.get_tex_id())) is None:
                        raise UsageError(
                            f"ImGui was given the texture id {number}. Take textures from its texture(view)."
                        )
                    scissor = left, top, right - left, bottom - top
                    draws.append(
                        (texture, scissor, count, first_index + command.idx_offset, first_vertex + command.vtx_offset)
                    )
            first_index += len(each.idx_buffer)
            first_vertex += len(each.vtx_buffer)
        return draws

    def _upload(self, cmd: Commands, vectors: list[Any], dtype: np.dtype[Any]) -> Buffer:
        data = b"".join([ctypes.string_at(each.data_address(), len(each) * dtype.itemsize) for each in vectors])
        if (buffer := self._buffers.get(dtype)) is None or buffer.size < len(data):
            name = f"{self._name} {'vertices' if dtype is VERTEX else 'indices'}"
            buffer = self._buffers[dtype] = self._gpu.buffer((2 * len(data) // dtype.itemsize,), dtype=dtype, name=name)
        cmd.write(buffer[: len(data)], data)
        return buffer

    def _scratch_for(self, target: View, format: FormatInfo) -> Image:
        if self._scratch is None or (self._scratch.size, self._scratch.format) != (target.size, format.format):
            self._scratch = self._gpu.image(target.size, format.format, name=f"{self._name} target")
        return self._scratch

    def _render(
        self, cmd: Commands, target: View, data: imgui.ImDrawData, draws: list[Draw], vertices: Buffer, indices: Buffer
    ) -> None:
        origin, size = data.display_pos, data.display_size
        place = 2 / size.x, 2 / size.y, -1 - 2 * origin.x / size.x, -1 - 2 * origin.y / size.y
        pushes = [PUSH.pack(*place, linear, is_linear(formats.info(target.format))) for linear in (False, True)]
        with cmd.render(target.view(mip=0) if target.mips > 1 else target, name=self._name) as p:
            for texture, scissor, count, first, base in draws:
                p.scissor(*scissor)
                push = pushes[texture.linear]
                p.draw(
                    texture.bindings,
                    count,
                    vertices=vertices,
                    indices=indices,
                    first=first,
                    base_vertex=base,
                    push=push,
                )


def _bounds(rectangles: list[tuple[int, int, int, int]]) -> tuple[tuple[int, int], tuple[int, int]]:
    """The offset and size of the one around them all."""
    left, top = min(x for x, _, _, _ in rectangles), min(y for _, y, _, _ in rectangles)
    right, bottom = max(x + width for x, _, width, _ in rectangles), max(y + height for _, y, _, height in rectangles)
    return (left, top), (right - left, bottom - top)
