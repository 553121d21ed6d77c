"""Reads in the middle of a list."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cython import cast
from cython.cimports.pumice.resources import image_io
from cython.cimports.pumice.resources.buffer import Buffer
from cython.cimports.pumice.resources.resource import check_resource
from cython.cimports.pumice.resources.texels import Texels
from cython.cimports.pumice.submission import host_access
from cython.cimports.pumice.vulkan.box import Box

from pumice.commands.recorder import Recorder
from pumice.errors import UsageError

if TYPE_CHECKING:
    from pumice.submission.futures import ReadFuture


def read(recorder: Recorder, source: Any, out: Any, channels: Any) -> ReadFuture:
    kind = Buffer if type(source) is Buffer else Texels
    resource = check_resource(recorder.submitter, "read", source, kind, "a buffer, an image, a view or a region")
    box: Box
    if type(source) is Buffer:
        if channels is not None:
            raise UsageError(f"{resource.label()} is a buffer, and channels= is for images.")
        box, stored, convert = resource.box(), cast(Buffer, resource).array_for_read(out, None), None
    else:
        box = image_io.host_box(resource)
        if not box.format.is_color:
            recorder.check_queue("graphics", "read depth or stencil")
        stored, convert = image_io.arrays_for_read(resource, box, out, channels, cast(Texels, resource).swizzle)
    return host_access.read_in_list(recorder.submitter, recorder.stream, box, stored, convert)
