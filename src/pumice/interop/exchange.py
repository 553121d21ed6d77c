"""What resources call to meet other libraries."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from pumice.arguments import check_int, check_sequence
from pumice.arrays import as_dtype, has_shape
from pumice.errors import Error, UnsupportedError, UsageError
from pumice.interop import dlpack, driver, tensors
from pumice.interop.loan import Loan
from pumice.interop.share import Share
from pumice.resources.buffer import Buffer
from pumice.resources.resource import backing_of, box_of, label_of, submitter_of
from pumice.vulkan import external
from pumice.vulkan.adapter import Adapter
from pumice.vulkan.context import Context


def find_cuda(context: Context, usage: int) -> driver.Cuda:
    """This device as CUDA knows it, if it can share a buffer of that usage."""
    try:
        if not is_nvidia(context.adapter):
            raise UnsupportedError("that takes an NVIDIA GPU with NVIDIA's driver")
        found = driver.find(context.adapter.uuid)
        if not (external.exports_buffers(context, usage) and external.exports_timelines(context)):
            raise UnsupportedError("its Vulkan driver can't export memory and timeline semaphores")
    except Error as error:
        raise UnsupportedError(
            f"{context.adapter.name} can't share a buffer with CUDA: {error}. Leave cuda=True out, and go through "
            "the host with buffer.write(tensor.cpu()) and torch.from_dlpack(buffer)."
        ) from None
    return found


def share(buffer: Buffer, cuda: driver.Cuda) -> None:
    backing = backing_of(buffer)
    backing.share = made = Share(cuda, backing)
    submitter_of(buffer).call_on_close(made.drain)


def placeholder(tensor: Any, cuda: driver.Cuda) -> np.ndarray[Any, Any]:
    """An array of a CUDA tensor's shape and dtype that takes no memory."""
    found = tensors.packed(tensor, cuda.ordinal)[0]
    if found.dtype not in np.sctypeDict:
        raise UsageError(f"numpy has no {found.dtype}. Make the buffer from a size in bytes, and write the tensor.")
    return np.broadcast_to(np.zeros((), as_dtype(found.dtype)), found.shape)


def write(buffer: Buffer, typed: bool, tensor: Any) -> None:
    share, label = cast(Share, box_of(buffer).backing.share), label_of(buffer)
    cuda = share.cuda
    source, stream = tensors.packed(tensor, cuda.ordinal)
    loan = Loan(buffer, driver.LEGACY_STREAM if stream is None else stream, "write")
    if typed and source.dtype != loan.dtype.name:
        raise UsageError(f"{label} takes {loan.dtype}, but the tensor is {source.dtype}. Convert it first.")
    if source.size != buffer.size:
        raise UsageError(
            f"{label} has {buffer.size:,} bytes, but the tensor has {source.size:,}, of shape "
            f"{source.shape}. To write a part, take a range: buffer[a:b]."
        )
    if len(source.shape) > 1 and len(loan.shape) > 1 and not has_shape(np.broadcast_to(0, source.shape), loan.shape):
        raise UsageError(f"{label} has shape {loan.shape}, but the tensor has shape {source.shape}.")
    if 0 < abs(source.pointer - share.pointer - buffer.offset) < buffer.size:
        raise UsageError(f"That tensor overlaps {label}. Write a copy of it.")
    with loan, cuda as api:
        api.cuMemcpyDtoDAsync_v2(loan.pointer, source.pointer, source.size, loan.stream)
        if stream is None:  # its library may change or free it on a stream that we don't know
            api.cuStreamSynchronize(loan.stream)


def device_of(buffer: Buffer) -> tuple[int, int]:
    return loan.__dlpack_device__() if (loan := _open_loan(buffer)) else (dlpack.CPU, 0)


def capsule(buffer: Buffer, stream: Any, max_version: Any, dl_device: Any, copy: Any) -> Any:
    max_version, dl_device = _pair("max_version", max_version), _pair("dl_device", dl_device)
    if loan := _open_loan(buffer):
        return loan.export(buffer, stream, max_version, dl_device, copy)
    if copy is False or dl_device not in (None, (dlpack.CPU, 0)):
        raise BufferError(
            f"{label_of(buffer)} can only be copied to the host here. To share it, make it with cuda=True and export "
            "it inside `with buffer.cuda():`."
        )
    dtype, shape = dlpack.plain(buffer.dtype, buffer.shape)
    return dlpack.from_copy(buffer.read(dtype=dtype).reshape(shape), max_version)


def is_nvidia(adapter: Adapter) -> bool:
    return adapter.driver.startswith("NVIDIA")


def _pair(parameter: str, value: Any) -> tuple[int, ...] | None:
    return (
        None if value is None else tuple(check_int(parameter, item) for item in check_sequence(parameter, value, 2, 2))
    )


def _open_loan(buffer: Buffer) -> Loan | None:
    share = box_of(buffer).backing.share
    loan: Loan | None = share.loan() if isinstance(share, Share) else None
    return loan
