"""What DLPack leaves to each library: its current stream, and how to pack a strided tensor."""

from __future__ import annotations

import sys
from typing import Any

from pumice.arguments import check_bits
from pumice.errors import UsageError
from pumice.interop import dlpack
from pumice.interop.driver import LEGACY_STREAM

UNORDERED = -1  # DLPack's stream for a consumer that sees to the order itself


def handle_of(stream: Any) -> int:
    """The CUstream of torch's or CuPy's stream, or of a number."""
    if type(stream) is not int:
        stream = stream.cuda_stream if hasattr(stream, "cuda_stream") else getattr(stream, "ptr", stream)
    return check_bits("stream", stream, 64, False) or LEGACY_STREAM


def current_streams(ordinal: int) -> list[Any]:
    """This thread's stream in each library that is in use. CUDA itself has no current stream."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    found = [torch.cuda.current_stream(ordinal)] if torch and torch.cuda.is_initialized() else []
    return [*found, cupy.cuda.get_current_stream(ordinal)] if cupy else found


def packed(tensor: Any, ordinal: int) -> tuple[dlpack.Imported, Any]:
    """A CUDA tensor with no gaps, and the stream that it is ready on. None means that it was ordered on the default."""
    kind, device = tensor.__dlpack_device__()
    if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED) or device != ordinal:
        where = f"cuda:{device}" if kind == dlpack.CUDA else "another kind of GPU"
        raise UsageError(f"That tensor is on {where}, and the buffer on cuda:{ordinal}. Move it there, or to the host.")
    torch, cupy, stream = sys.modules.get("torch"), sys.modules.get("cupy"), None
    if torch and isinstance(tensor, torch.Tensor):
        tensor, stream = tensor.detach().resolve_conj().resolve_neg().contiguous(), torch.cuda.current_stream(ordinal)
    elif cupy and isinstance(tensor, cupy.ndarray):
        tensor, stream = cupy.asarray(tensor, order="C"), cupy.cuda.get_current_stream(ordinal)
    found = dlpack.Imported(tensor.__dlpack__(stream=LEGACY_STREAM if stream is None else UNORDERED))
    if not found.tight:
        raise UsageError(f"That {type(tensor).__name__} is strided. Make a C-contiguous copy of it first.")
    return found, stream
