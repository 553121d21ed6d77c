"""Records copies, blits and clears as steps: each op with the uses that it implies."""

from __future__ import annotations

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint16_t, uint32_t, uint64_t
from cython.cimports.pumice.sync.records import OVERWRITE, PLAIN
from cython.cimports.pumice.vulkan import ops, vk

from pumice.sync import access
from pumice.vulkan.backing import Backing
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
        _use_texels(stream, box, upload)
        _texels(stream, box, buffer, offset, upload)
    elif upload:
        stream.write_box(box, COPY_WRITE, 0)
        _bytes(stream, buffer, offset, box.backing.ledger.handle, _start(box), box.size[0])
    else:
        stream.use_box(box, COPY_READ, 0, PLAIN)
        _bytes(stream, box.backing.ledger.handle, _start(box), buffer, offset, box.size[0])


def copy_buffer(
    stream: CommandStream, src: Backing, src_offset: uint64_t, dst: Backing, dst_offset: uint64_t, size: uint64_t
) -> None:
    source, target = address(src.ledger), address(dst.ledger)
    stream.add(source, src_offset, src_offset + size, COPY_READ, 0, PLAIN)
    stream.add(target, dst_offset, dst_offset + size, COPY_WRITE, 0, OVERWRITE)
    _bytes(stream, source.handle, source.offset + src_offset, target.handle, target.offset + dst_offset, size)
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
    _use_texels(stream, texels, to_image)
    region = _texels_in(stream, texels, linear.backing, linear.offset[0], to_image)
    region.bufferRowLength, region.bufferImageHeight = row_texels, rows
    stream.end_step(command)


def copy_to_mips(stream: CommandStream, source: Backing, offsets: pointer[uint64_t], mips: Box, command: str) -> None:
    """Fills each of the box's whole mips from its own offset in the buffer."""
    stream.add(address(source.ledger), 0, source.ledger.length, COPY_READ, 0, PLAIN)
    _use_texels(stream, mips, True)
    for mip in range(mips.part.mips):
        _texels_in(stream, mips.at_mip(mip), source, offsets[mip], True)
    stream.end_step(command)


def copy_image(stream: CommandStream, src: Box, dst: Box) -> None:
    if within := src.shares_subresource(dst):  # one layout must then serve both
        stream.use_box(src, COPY_READ, vk.IMAGE_LAYOUT_GENERAL, PLAIN)
        stream.use_box(dst, COPY_WRITE, vk.IMAGE_LAYOUT_GENERAL, PLAIN)
    else:
        stream.use_box(src, COPY_READ, TRANSFER_SRC, PLAIN)
        stream.write_box(dst, COPY_WRITE, TRANSFER_DST)
    region = _between(stream, ops.COPY_IMAGE, within, src, dst)
    region.extent.depth = max(src.size[2], dst.size[2])  # between 3D slices and layers, it counts both
    stream.end_step("copy")


def resolve(stream: CommandStream, src: Box, dst: Box) -> None:
    stream.use_box(src, access.RESOLVE_READ, TRANSFER_SRC, PLAIN)
    stream.write_box(dst, access.RESOLVE_WRITE, TRANSFER_DST)
    _between(stream, ops.RESOLVE, 0, src, dst)
    stream.end_step("resolve")


def blit(stream: CommandStream, src: Box, dst: Box, linear: cython.bint, flip: cython.int, command: str) -> None:
    stream.use_box(src, BLIT_READ, TRANSFER_SRC, PLAIN)
    stream.write_box(dst, BLIT_WRITE, TRANSFER_DST)
    room = _copy(stream, ops.BLIT, linear, src.backing.ledger.handle, dst.backing.ledger.handle, sizeof(vk.ImageBlit))
    region = cast(pointer[vk.ImageBlit], room)
    region.srcSubresource, region.dstSubresource = _layers(src), _layers(dst)
    _corners(region.srcOffsets, src, flip)
    _corners(region.dstOffsets, dst, 0)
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
    region = cast(pointer[vk.BufferCopy], _copy(stream, ops.COPY_BUFFER, 0, src, dst, sizeof(vk.BufferCopy)))
    region.srcOffset, region.dstOffset, region.size = src_offset, dst_offset, size


@cython.cfunc
def _use_texels(stream: CommandStream, box: Box, to_image: cython.bint) -> cython.int:
    if to_image:
        return stream.write_box(box, COPY_WRITE, TRANSFER_DST)
    return stream.use_box(box, COPY_READ, TRANSFER_SRC, PLAIN)


@cython.cfunc
def _texels_in(
    stream: CommandStream, box: Box, buffer: Backing, offset: uint64_t, to_image: cython.bint
) -> pointer[vk.BufferImageCopy]:
    # A buffer that shares a VkBuffer starts at a multiple of 256, which doesn't suit texels of 3, 6 or 12 bytes.
    if buffer.ledger.offset % box.format.block_bytes:
        return _texels(stream, box, buffer.whole_handle(), offset, to_image)
    return _texels(stream, box, buffer.ledger.handle, buffer.ledger.offset + offset, to_image)


@cython.cfunc
def _texels(
    stream: CommandStream, box: Box, buffer: uint64_t, offset: uint64_t, to_image: cython.bint
) -> pointer[vk.BufferImageCopy]:
    image: uint64_t = box.backing.ledger.handle
    if to_image:
        room = _copy(stream, ops.COPY_TO_IMAGE, 0, buffer, image, sizeof(vk.BufferImageCopy))
    else:
        room = _copy(stream, ops.COPY_FROM_IMAGE, 0, image, buffer, sizeof(vk.BufferImageCopy))
    region: pointer[vk.BufferImageCopy] = cast(pointer[vk.BufferImageCopy], room)
    region.bufferOffset, region.bufferRowLength, region.bufferImageHeight = offset, 0, 0
    region.imageSubresource, region.imageOffset, region.imageExtent = _layers(box), _offset(box), _extent(box)
    return region


@cython.cfunc
def _between(stream: CommandStream, code: uint16_t, detail: uint16_t, src: Box, dst: Box) -> pointer[vk.ImageCopy]:
    """A resolve's region has the same form as a copy's."""
    room = _copy(stream, code, detail, src.backing.ledger.handle, dst.backing.ledger.handle, sizeof(vk.ImageCopy))
    region: pointer[vk.ImageCopy] = cast(pointer[vk.ImageCopy], room)
    region.srcSubresource, region.srcOffset, region.extent = _layers(src), _offset(src), _extent(src)
    region.dstSubresource, region.dstOffset = _layers(dst), _offset(dst)
    return region


@cython.cfunc
def _copy(
    stream: CommandStream, code: uint16_t, detail: uint16_t, src: uint64_t, dst: uint64_t, size: cython.size_t
) -> cython.p_void:
    """Returns the room for its region."""
    op = cast(pointer[ops.Copy], stream.op(code, detail, sizeof(ops.Copy) + size))
    op.src, op.dst = src, dst
    stream.image_transfers += code in (ops.COPY_IMAGE, ops.BLIT, ops.RESOLVE)
    return op + 1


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
