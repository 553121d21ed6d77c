"""Records copies, blits and clears as steps: each op with the uses that it implies.

`staged` is the (VkBuffer, offset) of untracked bytes: staging memory, or with a VkBuffer of 0, the stream's own data.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import cython
from cython import address, cast, pointer, sizeof
from cython.cimports.libc.stdint import int32_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.vulkan import ops, vk
from cython.cimports.pumice.vulkan.backing import Backing
from cython.cimports.pumice.vulkan.command_stream import CommandStream

from pumice.sync import access


class Box(NamedTuple):
    """Texels of one mip, in the image's own format."""

    image: Any
    aspects: int
    mip: int
    layer: int
    layers: int
    offset: tuple[int, int, int]
    size: tuple[int, int, int]
    whole: bool  # it covers its subresources


@cython.cfunc
def _use(stream: CommandStream, box: Any, pairs: uint64_t, layout: int32_t, overwrite: cython.bint) -> None:
    image: Backing = box.image
    aspects: uint32_t = box.aspects
    # Where depth and stencil are tracked as one, writing one of them must keep the other.
    overwrite = overwrite and box.whole and not _partly(image, aspects)
    for begin, end in image.ranges(aspects, box.mip, 1, box.layer, box.layers):
        stream.add(address(image.ledger), begin, end, pairs, layout, overwrite)


@cython.cfunc
def _partly(image: Backing, aspects: uint32_t) -> cython.bint:
    return bool(not image.ledger.plane_aspects[1] and image.ledger.plane_aspects[0] != aspects)


@cython.cfunc
def _layers(box: Any) -> vk.ImageSubresourceLayers:
    part = vk.new_ImageSubresourceLayers()
    part.aspectMask, part.mipLevel = box.aspects, box.mip
    part.baseArrayLayer, part.layerCount = box.layer, box.layers
    return part


@cython.cfunc
def _offset(offset: Any) -> vk.Offset3D:
    point = vk.new_Offset3D()
    point.x, point.y, point.z = offset
    return point


@cython.cfunc
def _extent(size: Any) -> vk.Extent3D:
    extent = vk.new_Extent3D()
    extent.width, extent.height, extent.depth = size
    return extent


def upload(
    stream: CommandStream, staged: Any, dst: Backing, offset: uint64_t, size: uint64_t, claim: cython.bint
) -> None:
    """With `claim`, this is the first piece of a write that will cover the whole buffer, which needs no zeroing."""
    stream.use(dst, 0 if claim else offset, dst.ledger.length if claim else offset + size, access.COPY_WRITE, 0, True)
    op = cast(pointer[ops.CopyBuffer], stream.op(ops.COPY_BUFFER, 0, sizeof(ops.CopyBuffer)))
    op.src, op.region.srcOffset = staged
    op.dst, op.region.dstOffset, op.region.size = dst.ledger.handle, dst.ledger.offset + offset, size
    stream.end_step("write")


def download(stream: CommandStream, src: Backing, offset: uint64_t, size: uint64_t, staged: Any) -> None:
    stream.use(src, offset, offset + size, access.COPY_READ)
    op = cast(pointer[ops.CopyBuffer], stream.op(ops.COPY_BUFFER, 0, sizeof(ops.CopyBuffer)))
    op.dst, op.region.dstOffset = staged
    op.src, op.region.srcOffset, op.region.size = src.ledger.handle, src.ledger.offset + offset, size
    stream.host_reads |= access.COPY_WRITE
    stream.end_step("read")


def copy_texels(
    stream: CommandStream, box: Any, memory: Any, to_image: cython.bint, row_texels: uint32_t = 0, rows: uint32_t = 0
) -> None:
    """Copies between an image and a (VkBuffer, offset). The caller adds the buffer's use, and ends the step."""
    if to_image:
        _use(stream, box, access.COPY_WRITE, access.TRANSFER_DST, True)
    else:
        _use(stream, box, access.COPY_READ, access.TRANSFER_SRC, False)
    code = ops.COPY_TO_IMAGE if to_image else ops.COPY_FROM_IMAGE
    op = cast(pointer[ops.CopyTexels], stream.op(code, 0, sizeof(ops.CopyTexels)))
    op.buffer, op.region.bufferOffset = memory
    op.image, op.region.bufferRowLength, op.region.bufferImageHeight = box.image.handle, row_texels, rows
    op.region.imageSubresource = _layers(box)
    op.region.imageOffset, op.region.imageExtent = _offset(box.offset), _extent(box.size)


def copy_image(stream: CommandStream, src: Any, dst: Any, within: cython.bint) -> None:
    """`within` says that the two share a subresource, which then needs the GENERAL layout."""
    layouts = (access.GENERAL, access.GENERAL) if within else (access.TRANSFER_SRC, access.TRANSFER_DST)
    _use(stream, src, access.COPY_READ, layouts[0], False)
    _use(stream, dst, access.COPY_WRITE, layouts[1], not within)
    op = _between(stream, ops.COPY_IMAGE, src, dst)
    op.src_layout, op.dst_layout = layouts
    op.region.extent.depth = max(src.size[2], dst.size[2])  # between 3D slices and layers, it counts both
    stream.end_step("copy")


def resolve(stream: CommandStream, src: Any, dst: Any) -> None:
    _use(stream, src, access.RESOLVE_READ, access.TRANSFER_SRC, False)
    _use(stream, dst, access.RESOLVE_WRITE, access.TRANSFER_DST, True)
    _between(stream, ops.RESOLVE, src, dst)
    stream.end_step("resolve")


@cython.cfunc
def _between(stream: CommandStream, code: cython.int, src: Any, dst: Any) -> pointer[ops.CopyImage]:
    op: pointer[ops.CopyImage] = cast(pointer[ops.CopyImage], stream.op(code, 0, sizeof(ops.CopyImage)))
    op.src, op.region.srcSubresource, op.region.srcOffset = src.image.handle, _layers(src), _offset(src.offset)
    op.dst, op.region.dstSubresource, op.region.dstOffset = dst.image.handle, _layers(dst), _offset(dst.offset)
    op.region.extent = _extent(src.size)
    return op


def blit(stream: CommandStream, src: Any, dst: Any, linear: cython.bint, flip: Any = "") -> None:
    _use(stream, src, access.BLIT_READ, access.TRANSFER_SRC, False)
    _use(stream, dst, access.BLIT_WRITE, access.TRANSFER_DST, True)
    op = cast(pointer[ops.Blit], stream.op(ops.BLIT, linear, sizeof(ops.Blit)))
    op.src, op.region.srcSubresource = src.image.handle, _layers(src)
    op.dst, op.region.dstSubresource = dst.image.handle, _layers(dst)
    _corners(op.region.srcOffsets, src, flip)
    _corners(op.region.dstOffsets, dst, "")
    stream.end_step("blit")


def blit_chain(
    stream: CommandStream, image: Backing, first: uint32_t, count: uint32_t, layer: uint32_t, layers: uint32_t
) -> None:
    """Blits `count` times, each from a whole mip of a 1D or 2D colour image to the next."""
    size: vk.Extent3D = _extent(image.shape.size)
    mip: uint32_t
    for mip in range(first, first + count):
        above: uint64_t = mip * image.ledger.layers + layer
        below: uint64_t = above + image.ledger.layers
        stream.add(address(image.ledger), above, above + layers, access.BLIT_READ, access.TRANSFER_SRC, False)
        stream.add(address(image.ledger), below, below + layers, access.BLIT_WRITE, access.TRANSFER_DST, True)
        op = cast(pointer[ops.Blit], stream.op(ops.BLIT, True, sizeof(ops.Blit)))
        op.src = op.dst = image.ledger.handle
        _whole_mip(address(op.region.srcSubresource), op.region.srcOffsets, size, mip, layer, layers)
        _whole_mip(address(op.region.dstSubresource), op.region.dstOffsets, size, mip + 1, layer, layers)
        stream.end_step("generate_mips")


@cython.cfunc
def _whole_mip(
    part: pointer[vk.ImageSubresourceLayers],
    corners: pointer[vk.Offset3D],
    size: vk.Extent3D,
    mip: uint32_t,
    layer: uint32_t,
    layers: uint32_t,
) -> None:
    part.aspectMask, part.mipLevel, part.baseArrayLayer, part.layerCount = vk.IMAGE_ASPECT_COLOR_BIT, mip, layer, layers
    corners[0] = vk.new_Offset3D()
    corners[1].x, corners[1].y, corners[1].z = max(1, size.width >> mip), max(1, size.height >> mip), 1


@cython.cfunc
def _corners(corners: pointer[vk.Offset3D], box: Any, flip: Any) -> None:
    size: vk.Extent3D = _extent(box.size)
    near: vk.Offset3D = _offset(box.offset)
    far = vk.new_Offset3D()
    far.x, far.y, far.z = near.x + size.width, near.y + size.height, near.z + size.depth
    if "x" in flip:
        near.x, far.x = far.x, near.x
    if "y" in flip:
        near.y, far.y = far.y, near.y
    corners[0], corners[1] = near, far


def clear(stream: CommandStream, image: Backing, part: Any, value: bytes, command: Any = "clear") -> None:
    """Clears (aspects, mip, mips, layer, layers) to the 16 bytes of a VkClearValue."""
    for begin, end in image.ranges(*part):
        stream.use(image, begin, end, access.CLEAR_WRITE, access.TRANSFER_DST, not _partly(image, part[0]))
    op = cast(pointer[ops.Clear], stream.op(ops.CLEAR, 0, sizeof(ops.Clear)))
    op.image = image.ledger.handle
    op.range.aspectMask, op.range.baseMipLevel, op.range.levelCount, op.range.baseArrayLayer, op.range.layerCount = part
    memcpy(address(op.value), cast(cython.p_char, value), 16)
    stream.end_step(command)


def fill(
    stream: CommandStream, dst: Backing, offset: uint64_t, size: uint64_t, word: uint32_t, command: Any = "fill"
) -> None:
    """`size` may be odd at the end of the buffer, which is padded to whole words."""
    stream.use(dst, offset, offset + size, access.CLEAR_WRITE, 0, True)
    stream.range(ops.FILL, 0, dst, offset, (size + 3) // 4 * 4, 0).value = word
    stream.end_step(command)


def update(stream: CommandStream, dst: Backing, offset: uint64_t, data: bytes) -> None:
    size: uint64_t = len(data)
    stream.use(dst, offset, offset + size, access.CLEAR_WRITE, 0, True)
    memcpy(stream.range(ops.UPDATE, 0, dst, offset, size, size) + 1, cast(cython.p_char, data), size)
    stream.end_step("write")
