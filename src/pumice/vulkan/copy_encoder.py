"""Writes copies, blits and resolves.

Those that follow each other in a level never conflict. So those of one kind between the same two resources become the
regions of one command, which costs a driver far less than a command each.
"""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.sync.support import Bytes, extend
from cython.cimports.pumice.vulkan import ops, vk

TRANSFER_SRC = cython.declare(int32_t, vk.IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL)
TRANSFER_DST = cython.declare(int32_t, vk.IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL)
GENERAL = cython.declare(int32_t, vk.IMAGE_LAYOUT_GENERAL)
MOST_REGIONS = cython.declare(cython.Py_ssize_t, 256)


class CopyEncoder:
    api: pointer[vk.Api]
    # The command that has yet to be written
    commands: uintptr_t
    copy: ops.Copy
    regions: Bytes
    count: int

    def __dealloc__(self) -> None:
        free(self.regions.at)

    def add(self, commands: uintptr_t, op: pointer[ops.Copy], source: pointer[ops.Source]) -> cython.int:
        src: uint64_t = op.src or source.staging_buffer
        same_kind: cython.bint = op.op.code == self.copy.op.code and op.op.detail == self.copy.op.detail
        if not same_kind or src != self.copy.src or op.dst != self.copy.dst or self.count == MOST_REGIONS:
            self.flush()
        if not self.count:
            self.commands, self.copy, self.regions.count = commands, op[0], 0
            self.copy.src = src
        size: cython.size_t = _region_size(op.op.code)
        start: cython.Py_ssize_t = extend(address(self.regions), size)
        memcpy(self.regions.at + start, op + 1, size)
        if not op.src:  # either kind of region begins with the offset in the source
            cast(pointer[uint64_t], self.regions.at + start)[0] += source.staging_offset
        self.count += 1
        return 0

    def flush(self) -> None:
        if not self.count:
            return
        api: pointer[vk.Api] = self.api
        regions: cython.p_void = self.regions.at
        commands, count, code, detail = self.commands, self.count, self.copy.op.code, self.copy.op.detail
        src, dst, self.count = self.copy.src, self.copy.dst, 0
        texels = cast(pointer[vk.BufferImageCopy], regions)
        if code == ops.COPY_BUFFER:
            api.CmdCopyBuffer(commands, src, dst, count, cast(pointer[vk.BufferCopy], regions))
        elif code == ops.COPY_TO_IMAGE:
            api.CmdCopyBufferToImage(commands, src, dst, TRANSFER_DST, count, texels)
        elif code == ops.COPY_FROM_IMAGE:
            api.CmdCopyImageToBuffer(commands, src, TRANSFER_SRC, dst, count, texels)
        elif code == ops.COPY_IMAGE:
            src_layout, dst_layout = GENERAL if detail else TRANSFER_SRC, GENERAL if detail else TRANSFER_DST
            api.CmdCopyImage(commands, src, src_layout, dst, dst_layout, count, cast(pointer[vk.ImageCopy], regions))
        elif code == ops.BLIT:
            blits = cast(pointer[vk.ImageBlit], regions)
            api.CmdBlitImage(commands, src, TRANSFER_SRC, dst, TRANSFER_DST, count, blits, detail)
        else:
            resolves = cast(pointer[vk.ImageResolve], regions)
            api.CmdResolveImage(commands, src, TRANSFER_SRC, dst, TRANSFER_DST, count, resolves)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _region_size(code: cython.int) -> cython.size_t:
    if code == ops.COPY_BUFFER:
        return sizeof(vk.BufferCopy)
    if code in (ops.COPY_TO_IMAGE, ops.COPY_FROM_IMAGE):
        return sizeof(vk.BufferImageCopy)
    return sizeof(vk.ImageBlit) if code == ops.BLIT else sizeof(vk.ImageCopy)
