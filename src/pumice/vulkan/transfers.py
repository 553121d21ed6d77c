"""Records copies, blits and clears as steps: each op with the uses that it implies."""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN
from cython.cimports.pumice.vulkan import ops, vk

from pumice.sync import access
from pumice.vulkan.box import Box
from pumice.vulkan.command_stream import CommandStream

COPY_READ = cython.declare(uint64_t, access.COPY_READ)
COPY_WRITE = cython.declare(uint64_t, access.COPY_WRITE)
BLIT_READ = cython.declare(uint64_t, access.BLIT_READ)
BLIT_WRITE = cython.declare(uint64_t, access.BLIT_WRITE)
CLEAR_WRITE = cython.declare(uint64_t, access.CLEAR_WRITE)
TRANSFER_SRC = cython.declare(int32_t, access.TRANSFER_SRC)
TRANSFER_DST = cython.declare(int32_t, access.TRANSFER_DST)


def copy_staged(stream: CommandStream, box: Box, buffer: uint64_t, offset: uint64_t, upload: cython.bint) -> None:
    """Copies to or from untracked memory: staging, or with a VkBuffer of 0, the stream's own staged bytes.

    The caller ends the step.
    """
    if not upload:
        stream.host_reads |= COPY_WRITE
    if box.format is not None:
        _texels(stream, box, buffer, offset, upload)
    elif upload:
        stream.write_box(box, COPY_WRITE, 0)
        _bytes(stream, buffer, offset, box.backing.ledger.handle, _start(box), box.size[0])
    else:
        stream.use_box(box, COPY_READ, 0, PLAIN)
        _bytes(stream, box.backing.ledger.handle, _start(box), buffer, offset, box.size[0])


def copy_buffer(stream: CommandStream, src: Box, dst: Box) -> None:
    stream.use_box(src, COPY_READ, 0, PLAIN)
    stream.write_box(dst, COPY_WRITE, 0)
    _bytes(stream, src.backing.ledger.handle, _start(src), dst.backing.ledger.handle, _start(dst), src.size[0])
    stream.end_step("copy")


def copy_texels(
    stream: CommandStream,
    texels: Box,
    linear: Box,
    to_image: cython.bint,
    command: str,
    row_texels: uint32_t = 0,
    rows: uint32_t = 0,
) -> None:
    """Copies between an image and a buffer's range, which the texels fill unless their spacing is given."""
    stream.use_box(linear, COPY_READ if to_image else COPY_WRITE, 0, PLAIN if to_image or rows else OVERWRITE)
    # A buffer that shares a VkBuffer starts at a multiple of 256, which doesn't suit texels of 3, 6 or 12 bytes.
    if linear.backing.ledger.offset % texels.format.block_bytes:
        region = _texels(stream, texels, linear.backing.whole_handle(), linear.offset[0], to_image)
    else:
        region = _texels(stream, texels, linear.backing.ledger.handle, _start(linear), to_image)
    region.bufferRowLength, region.bufferImageHeight = row_texels, rows
    stream.end_step(command)


def copy_image(stream: CommandStream, src: Box, dst: Box) -> None:
    if within := src.shares_subresource(dst):  # one layout must then serve both
        stream.use_box(src, COPY_READ, vk.IMAGE_LAYOUT_GENERAL, PLAIN)
        stream.use_box(dst, COPY_WRITE, vk.IMAGE_LAYOUT_GENERAL, PLAIN)
    else:
        stream.use_box(src, COPY_READ, TRANSFER_SRC, PLAIN)
        stream.write_box(dst, COPY_WRITE, TRANSFER_DST)
    op = _between(stream, ops.COPY_IMAGE, src, dst)
    op.src_layout = vk.IMAGE_LAYOUT_GENERAL if within else TRANSFER_SRC
    op.dst_layout = vk.IMAGE_LAYOUT_GENERAL if within else TRANSFER_DST
    op.region.extent.depth = max(src.size[2], dst.size[2])  # between 3D slices and layers, it counts both
    stream.end_step("copy")


def resolve(stream: CommandStream, src: Box, dst: Box) -> None:
    stream.use_box(src, access.RESOLVE_READ, TRANSFER_SRC, PLAIN)
    stream.write_box(dst, access.RESOLVE_WRITE, TRANSFER_DST)
    _between(stream, ops.RESOLVE, src, dst)
    stream.end_step("resolve")


def blit(stream: CommandStream, src: Box, dst: Box, linear: cython.bint, flip: cython.int, command: str) -> None:
    stream.use_box(src, BLIT_READ, TRANSFER_SRC, PLAIN)
    stream.write_box(dst, BLIT_WRITE, TRANSFER_DST)
    op = cast(pointer[ops.Blit], stream.op(ops.BLIT, linear, sizeof(ops.Blit)))
    op.src, op.region.srcSubresource = src.backing.ledger.handle, _layers(src)
    op.dst, op.region.dstSubresource = dst.backing.ledger.handle, _layers(dst)
    _corners(op.region.srcOffsets, src, flip)
    _corners(op.region.dstOffsets, dst, 0)
    stream.end_step(command)


def clear(stream: CommandStream, box: Box, value: vk.ClearValue, command: str) -> None:
    """Clears whole subresources."""
    stream.write_box(box, CLEAR_WRITE, TRANSFER_DST)
    op = cast(pointer[ops.Clear], stream.op(ops.CLEAR, 0, sizeof(ops.Clear)))
    op.image, op.value = box.backing.ledger.handle, value
    op.range = cast(pointer[vk.ImageSubresourceRange], address(box.part))[0]
    stream.end_step(command)


def fill(stream: CommandStream, box: Box, word: uint32_t, command: str) -> None:
    """The size may be odd at the end of the buffer, which is padded to whole words."""
    stream.write_box(box, CLEAR_WRITE, 0)
    stream.range(ops.FILL, 0, box.backing, box.offset[0], (box.size[0] + 3) // 4 * 4, 0).value = word
    stream.end_step(command)


def update(stream: CommandStream, box: Box) -> cython.p_void:
    """Returns room in the op for the range's new bytes. The caller fills that, and ends the step."""
    stream.write_box(box, CLEAR_WRITE, 0)
    return stream.range(ops.UPDATE, 0, box.backing, box.offset[0], box.size[0], box.size[0]) + 1


@cython.cfunc
@cython.exceptval(check=False)
def _start(box: Box) -> uint64_t:
    """Where a range lies in its VkBuffer."""
    return box.backing.ledger.offset + box.offset[0]


@cython.cfunc
def _bytes(
    stream: CommandStream, src: uint64_t, src_offset: uint64_t, dst: uint64_t, dst_offset: uint64_t, size: uint64_t
) -> None:
    op = cast(pointer[ops.CopyBuffer], stream.op(ops.COPY_BUFFER, 0, sizeof(ops.CopyBuffer)))
    op.src, op.dst, op.region = src, dst, vk.BufferCopy(srcOffset=src_offset, dstOffset=dst_offset, size=size)


@cython.cfunc
def _texels(
    stream: CommandStream, box: Box, buffer: uint64_t, offset: uint64_t, to_image: cython.bint
) -> pointer[vk.BufferImageCopy]:
    if to_image:
        stream.write_box(box, COPY_WRITE, TRANSFER_DST)
    else:
        stream.use_box(box, COPY_READ, TRANSFER_SRC, PLAIN)
    code = ops.COPY_TO_IMAGE if to_image else ops.COPY_FROM_IMAGE
    op = cast(pointer[ops.CopyTexels], stream.op(code, 0, sizeof(ops.CopyTexels)))
    op.buffer, op.image = buffer, box.backing.ledger.handle
    region: pointer[vk.BufferImageCopy] = address(op.region)
    region.bufferOffset, region.bufferRowLength, region.bufferImageHeight = offset, 0, 0
    region.imageSubresource, region.imageOffset, region.imageExtent = _layers(box), _offset(box), _extent(box)
    return region


@cython.cfunc
def _between(stream: CommandStream, code: cython.int, src: Box, dst: Box) -> pointer[ops.CopyImage]:
    op: pointer[ops.CopyImage] = cast(pointer[ops.CopyImage], stream.op(code, 0, sizeof(ops.CopyImage)))
    op.src, op.region.srcSubresource, op.region.srcOffset = src.backing.ledger.handle, _layers(src), _offset(src)
    op.dst, op.region.dstSubresource, op.region.dstOffset = dst.backing.ledger.handle, _layers(dst), _offset(dst)
    op.region.extent = _extent(src)
    return op


@cython.cfunc
@cython.exceptval(check=False)
def _layers(box: Box) -> vk.ImageSubresourceLayers:
    return vk.ImageSubresourceLayers(box.part.aspects, box.part.mip, box.part.layer, box.part.layers)


@cython.cfunc
@cython.exceptval(check=False)
def _offset(box: Box) -> vk.Offset3D:
    return vk.Offset3D(box.offset[0], box.offset[1], box.offset[2])


@cython.cfunc
@cython.exceptval(check=False)
def _extent(box: Box) -> vk.Extent3D:
    return vk.Extent3D(box.size[0], box.size[1], box.size[2])


@cython.cfunc
@cython.exceptval(check=False)
def _corners(corners: pointer[vk.Offset3D], box: Box, flip: cython.int) -> cython.void:
    near: vk.Offset3D = _offset(box)
    far: vk.Offset3D = vk.Offset3D(near.x + box.size[0], near.y + box.size[1], near.z + box.size[2])
    if flip & ops.FLIP_X:
        near.x, far.x = far.x, near.x
    if flip & ops.FLIP_Y:
        near.y, far.y = far.y, near.y
    corners[0], corners[1] = near, far
