"""Checks a TLAS's transforms and packs its instances, in one pass from the user's array to upload memory."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.math import isfinite
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.geometry import as_float32, numbers
from cython.cimports.pumice.resources.jobs import Pack
from cython.cimports.pumice.resources.resource import Resource, check_resource
from cython.cimports.pumice.vulkan import team
from cython.cimports.pumice.vulkan.backing import scratch_buffer
from cython.cimports.pumice.vulkan.memory import Span

from pumice.arrays import Array
from pumice.errors import UsageError
from pumice.resources.geometry import FLOAT
from pumice.submission.submitter import Submitter
from pumice.vulkan.backing import Backing

SIZE = 64  # of a VkAccelerationStructureInstanceKHR: three rows of a transform, and then its tail
PART = cython.declare(cython.Py_ssize_t, 8192)  # instances that a thread packs at a time
_IDENTITY = np.eye(4, dtype=np.float32)[None]

cnp.import_array()


def check_transforms(submitter: Submitter, given: Any) -> Any:
    """A buffer of (N, 3 or 4, 4) float32, or such an array, which may also be float64."""
    if isinstance(given, Resource):
        buffer = cast(Buffer, check_resource(submitter, "transforms", given, Buffer, "an array or a buffer"))
        if buffer.dtype != FLOAT or buffer.row is None or buffer.row.shape not in ((3, 4), (4, 4)):
            raise UsageError(
                f"{buffer.label()} holds {buffer.shape} of {buffer.dtype}, but transforms takes (N, 3, 4) or (N, 4, 4) "
                "of float32."
            )
        return buffer
    array = numbers("transforms", given)
    axes: cython.int = cnp.PyArray_NDIM(array)
    if axes not in (2, 3) or cnp.PyArray_DIM(array, axes - 2) not in (3, 4) or cnp.PyArray_DIM(array, axes - 1) != 4:
        raise UsageError(f"transforms takes an array of shape (N, 3, 4) or (N, 4, 4), not {array.shape}.")
    array = array if cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE else as_float32("transforms", array)
    array = cnp.PyArray_FROM_OF(array, cnp.NPY_ARRAY_CARRAY_RO)
    return array if axes == 3 else array[None]


def count_of(transforms: Any) -> cython.Py_ssize_t:
    if type(transforms) is Buffer:
        return cast(Buffer, transforms).size // cast(Buffer, transforms).row_size
    return len(transforms)


def check_count(transforms: Any, count: cython.Py_ssize_t) -> None:
    if transforms is not None and count_of(transforms) != count:
        raise UsageError(f"There are {count:,} instances, but {count_of(transforms):,} transforms.")


def pack(submitter: Submitter, transforms: Any, tails: bytes) -> Backing:
    """A buffer to copy the instances from. With no transforms, each has the identity."""
    matrices = _IDENTITY if transforms is None else transforms
    size: uint64_t = 4 * len(tails)
    packed: Backing = scratch_buffer(submitter.allocator, size, "upload", "new instances")
    span: Span = packed.memory()
    job = cython.declare(Pack)
    job.source, job.tails = cast(cython.p_char, cnp.PyArray_DATA(matrices)), tails
    job.target, job.count, job.wrong = span.block.mapped + span.offset, len(tails) // 16, -1
    job.rows, job.doubles = cnp.PyArray_DIM(matrices, 1), cnp.PyArray_ITEMSIZE(matrices) == 8
    job.step = 0 if transforms is None else 4 * job.rows * cnp.PyArray_ITEMSIZE(matrices)
    submitter.context.enter()
    try:
        team.share(_pack_part, address(job), (job.count + PART - 1) // PART, 2)
    finally:
        submitter.context.leave()
    if job.wrong >= 0:
        raise _bad_transform(job.wrong, as_float32("transforms", matrices[job.wrong]))
    span.flush(0, size)
    packed.define()
    return packed


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack_part(given: cython.p_void, part: cython.long) -> cython.void:
    job: Pack = cast(pointer[Pack], given)[0]
    narrowed = cython.declare(cython.float[16])
    index: cython.Py_ssize_t
    for index in range(part * PART, min(job.count, (part + 1) * PART)):
        matrix = cast(pointer[cython.float], job.source + index * job.step)
        if job.doubles:
            for place in range(4 * job.rows):
                narrowed[place] = cast(pointer[cython.double], matrix)[place]
            matrix = narrowed
        if not _is_affine(matrix, job.rows):
            cast(pointer[Pack], given).wrong = index
            return
        memcpy(job.target + 64 * index, matrix, 48)
        memcpy(job.target + 64 * index + 48, job.tails + 16 * index, 16)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_affine(m: pointer[cython.float], rows: cython.Py_ssize_t) -> cython.bint:
    """Whether it is finite and invertible (VUID-VkTransformMatrixKHR-matrix-03799), with no perspective."""
    x: cython.double = m[8]
    y: cython.double = m[9]
    z: cython.double = m[10]
    volume: cython.double = m[0] * (m[5] * z - m[6] * y) + m[1] * (m[6] * x - m[4] * z) + m[2] * (m[4] * y - m[5] * x)
    flat: cython.bint = rows == 3 or abs(m[12]) + abs(m[13]) + abs(m[14]) + abs(m[15] - 1) < 1e-4
    return flat and volume != 0 and isfinite(volume + m[3] + m[7] + m[11])


@cython.cfunc
def _bad_transform(index: cython.Py_ssize_t, matrix: Array) -> UsageError:
    if not np.isfinite(matrix).all():
        return UsageError(f"transforms[{index}] has a number that is not finite.")
    if len(matrix) == 4 and not np.allclose(matrix[3], (0, 0, 0, 1), 0, 2e-5):
        return UsageError(
            f"The last row of transforms[{index}] is {matrix[3].tolist()}, not [0, 0, 0, 1]. A point moves to M @ v, "
            "so the translation is the last column."
        )
    return UsageError(f"transforms[{index}] has no inverse, which rays need. To hide an instance, use masks=.")
