# cython: annotation_typing=False
"""The device: the facade that makes everything else. Its annotations are for users, so Cython doesn't enforce them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from cython import declare
from cython.cimports.pumice.commands.transfer.builtins import Builtins
from cython.cimports.pumice.commands.transfer.loading import from_array
from cython.cimports.pumice.resources.buffer import new_buffer
from cython.cimports.pumice.resources.image_creation import ImageOptions, new_image
from cython.cimports.pumice.resources.sampler import Samplers
from cython.cimports.pumice.submission.submitter import Submitter

from pumice import formats
from pumice.arguments import check_bool, check_int, check_name
from pumice.commands.command_list import Commands, import_rays, submit
from pumice.commands.queries import Query, Timer
from pumice.commands.raw.handles import Handles, handles_of
from pumice.commands.render.render_pass import Pass
from pumice.commands.transfer.loading import from_file
from pumice.pipelines.bindings import Bindings
from pumice.pipelines.factory import PipelineFactory
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.buffer import Buffer
from pumice.resources.image import Image, Region, View
from pumice.resources.resource import Resource, interop, notebook
from pumice.resources.sampler import Sampler
from pumice.resources.table import Table, new_table
from pumice.resources.texel_view import TexelView
from pumice.resources.texels import Texels
from pumice.sealing import seal
from pumice.submission import shutdown
from pumice.submission.retirement import Ticket
from pumice.submission.staging import LARGEST_BUDGET, SMALLEST_BUDGET
from pumice.submission.stats import Stats, take_stats
from pumice.trace.tracing import Trace, announce
from pumice.vulkan.adapter import Adapter, choose_adapter
from pumice.vulkan.context import Context
from pumice.vulkan.instance import Instance

if TYPE_CHECKING:
    from concurrent.futures import Future

    from numpy.typing import DTypeLike

    from pumice.frames.loop import Frame
    from pumice.frames.window import Window
    from pumice.pipelines.fixed_state import Blend, Stencil
    from pumice.pipelines.rays import Hit
    from pumice.resources.acceleration import AccelerationStructure
    from pumice.shaders.source import ShaderLike, StrPath
    from pumice.streaming.progress import Streaming
    from pumice.streaming.streamer import Streamer

seal(
    Resource,
    Buffer,
    TexelView,
    Texels,
    View,
    Image,
    Region,
    Sampler,
    Table,
    Pipeline,
    Bindings,
    Commands,
    Pass,
    Timer,
    Query,
    Ticket,
)
interop.append(cache(partial(import_module, "pumice.interop.exchange")))
notebook.append(cache(partial(import_module, "pumice.notebook.display")))
_BUFFER_LIMITS = ("maxBufferSize", "maxMemoryAllocationSize")  # each step of staging is one buffer


def adapters() -> list[Adapter]:
    """The GPUs that are installed."""
    return Instance().adapters()


class Device:
    """One GPU. It picks a discrete one, then an integrated one, then the CPU.

    `adapter`, or else `PUMICE_ADAPTER`, is an index or part of a name. `validate` turns on the Khronos layer with its
    synchronization checks, whose messages raise `ValidationError`. `reorder=False` keeps commands in the order
    recorded. `staging` is the budget for uploads, in bytes. `printf` sends a shader's `debugPrintfEXT` to the `pumice`
    logger, by way of the same layer. `rays=False` leaves ray tracing off, and then NVIDIA's driver starts sooner.
    """

    def __init__(
        self,
        adapter: int | str | Adapter | None = None,
        *,
        validate: bool = False,
        printf: bool = False,
        reorder: bool = True,
        rays: bool = True,
        staging: int = 64 << 20,
        name: str | None = None,
    ) -> None:
        reorder = check_bool("reorder", reorder)
        self._budget = check_int("staging", staging, SMALLEST_BUDGET, LARGEST_BUDGET)
        self.name = check_name(name)
        instance = Instance(check_bool("validate", validate), check_bool("printf", printf), check_bool("rays", rays))
        self.adapter = choose_adapter(instance.adapters(), adapter)
        """The `Adapter` that it runs on."""
        self._budget = min(self._budget, *map(self.adapter.limits.__getitem__, _BUFFER_LIMITS))
        self._context = Context(instance, self.adapter)
        self._submitter = Submitter(self._context, reorder, self._budget)
        self._pipelines = PipelineFactory(self._submitter)
        self._samplers, self._builtins = self._pipelines.samplers, Builtins(self._pipelines)
        self._made_streamer: Streamer | None = None
        shutdown.watch(self._submitter)
        announce(self._submitter, self.name or self.adapter.name)
        if (ipython := sys.modules.get("IPython")) and (shell := ipython.get_ipython()):
            from pumice.notebook import outputs

            outputs.watch(shell, self, self._context)

    @property
    def handle(self) -> int:
        """The VkDevice."""
        self._context.ensure()
        return int(self._context.handle)

    @property
    def handles(self) -> Handles:
        """The instance, the physical device, the queues and what is enabled, for plain Vulkan."""
        return handles_of(self._submitter)

    @property
    def _streamer(self) -> Streamer:
        if self._made_streamer is None:
            from pumice.streaming.streamer import Streamer

            with self._submitter.lock:
                self._made_streamer = self._made_streamer or Streamer(self._builtins, self._budget)
        return self._made_streamer

    def supports(self, format: str, *uses: str) -> bool:
        """Whether a format has all these uses, or with none, whether there can be an image of it.

        The uses are "sampled", "filter", "storage", "atomic", "render", "blend", "blit", "blit_src", "blit_dst" and
        "transfer" for images, and "vertex", "uniform_texel" and "storage_texel" for buffers.
        """
        self._context.ensure()
        return self._submitter.support.allows(formats.info(format), *uses)

    def buffer(
        self,
        data_or_size: Any,
        *,
        dtype: DTypeLike | None = None,
        memory: str = "device",
        usage: str | Iterable[str] | None = None,
        shared: bool = False,
        cuda: bool = False,
        name: str | None = None,
    ) -> Buffer:
        """A buffer that holds host data, or zeros. An int is a size in bytes, and a tuple is a shape of `dtype`.

        `memory` is "device", or "upload" or "readback", which can be mapped. `usage` narrows it to some of "vertex",
        "index", "indirect", "uniform", "storage", "uniform_texel" and "storage_texel". `shared` lets all queues use
        it with no hand-over, and `cuda` lets CUDA have it in a `with buffer.cuda()` block.
        """
        return new_buffer(self._submitter, data_or_size, dtype, memory, usage, shared, cuda, name)

    def image(
        self,
        size_or_array: Any,
        format: str | None = None,
        *,
        kind: str | None = None,
        mips: int | bool = 1,
        layers: int = 1,
        cube: bool = False,
        samples: int = 1,
        view_formats: Sequence[str] = (),
        usage: str | Iterable[str] | None = None,
        shared: bool = False,
        name: str | None = None,
    ) -> Image:
        """An image of zeros from a size of one to three numbers, or one that holds an array.

        An array is (H, W), (H, W, C) or (N, H, W, C), unless `kind` says otherwise, and its dtype gives the default
        format. `mips=True` is the full chain, generated if there is data. `layers` counts faces. `view_formats` are
        the formats that views may have, beside the sRGB or UNORM twin. `usage` narrows it to some of "sampled",
        "storage" and "render".
        """
        options = ImageOptions(kind, mips, layers, cube, samples, view_formats, usage, shared, name)
        if isinstance(size_or_array, tuple):
            return new_image(self._submitter, size_or_array, format, options)
        return from_array(self._builtins, size_or_array, format, options).now()

    def load(
        self,
        path: str | os.PathLike[str] | bytes,
        *,
        mips: int | bool | None = None,
        srgb: bool | None = None,
        channels: str | None = None,
        view_formats: Sequence[str] = (),
        shared: bool = False,
        name: str | None = None,
    ) -> Image:
        """The image in a DDS, KTX2 or picture file, or in the bytes of one.

        By default it keeps the file's own mips, and `mips=True` completes the chain. 8-bit colour pictures are sRGB
        unless `srgb=False`. `channels` names a layer or a channel of an EXR, in place of the main layer.
        """
        options = ImageOptions(mips=mips, view_formats=view_formats, shared=shared, name=name)
        return from_file(self._builtins, path, srgb, channels, options).now()

    def stream(
        self,
        source: Any,
        *,
        mips: int | bool | None = None,
        srgb: bool | None = None,
        channels: str | None = None,
        format: str | None = None,
        kind: str | None = None,
        view_formats: Sequence[str] = (),
        usage: str | Iterable[str] | None = None,
        shared: bool = False,
        name: str | None = None,
    ) -> Future[Image]:
        """Loads an image in the background. The future can be cancelled, and awaited in asyncio.

        `source` is a path or a file's bytes as for `load`, an array as for `image`, or a function that returns any of
        them on a loader thread. An array must stay unchanged until the future is done.
        """
        options = ImageOptions(kind, mips, view_formats=view_formats, usage=usage, shared=shared, name=name)
        return self._streamer.stream(source, srgb, channels, format, options)

    @property
    def streaming(self) -> Streaming:
        """How far `stream` has come, and its budget for each frame."""
        return self._streamer.progress

    def sampler(
        self,
        filter: str | tuple[str, str] = "linear",
        *,
        mip_filter: str | None = None,
        address: str | Sequence[str] = "clamp_to_edge",
        anisotropy: float = 1,
        compare: str | None = None,
        min_lod: float = 0,
        max_lod: float | None = None,
        lod_bias: float = 0,
        border: str = "transparent_black",
        name: str | None = None,
    ) -> Sampler:
        """A sampler. Equal ones are one object.

        `filter` is "linear" or "nearest", or one for magnifying and one for minifying. `address` is "clamp_to_edge",
        "repeat", "mirrored_repeat", "clamp_to_border" or "mirror_clamp_to_edge", or one for each axis. `anisotropy`
        is capped at the device's limit. `compare`, such as "less", makes a shadow sampler.
        """
        arguments = (filter, mip_filter, address, anisotropy, compare, min_lod, max_lod, lod_bias, border)
        samplers = declare(Samplers, self._samplers)
        sampler: Sampler = samplers.get(arguments, name)
        return sampler

    def table(self, items: Iterable[Any] = (), *, capacity: int | None = None, name: str | None = None) -> Table:
        """A table of images, views, `(view, sampler)` pairs or buffers, for a shader's array without a length.

        Without a `capacity`, it grows as members are added.
        """
        return new_table(self._samplers, items, capacity, name)

    def blas(
        self,
        vertices: Any = None,
        indices: Any = None,
        *,
        boxes: Any = None,
        opaque: bool | Sequence[bool] = True,
        compact: bool = False,
        name: str | None = None,
    ) -> AccelerationStructure:
        """A bottom-level acceleration structure of triangles, or of boxes for an intersection shader to fill.

        `vertices` is (N, 3), or has a `position` field, and `boxes` is (N, 2, 3). Each is an array or a buffer, like
        `indices`, and lists of them give several geometries. One that is made from buffers can be built again by
        `Commands.build`, unless `compact` shrinks it: the first TLAS that takes it then waits for the GPU.
        """
        made: AccelerationStructure = import_rays().new_blas(
            self._submitter, vertices, indices, boxes, opaque, compact, name
        )
        return made

    def tlas(
        self,
        blases: AccelerationStructure | Sequence[AccelerationStructure],
        transforms: Any = None,
        *,
        ids: Any = None,
        masks: Any = None,
        hit_groups: Any = None,
        name: str | None = None,
    ) -> AccelerationStructure:
        """A top-level acceleration structure, with an instance for each BLAS, or of one BLAS for each transform.

        `transforms` is an array or a buffer of (N, 3 or 4, 4), and a point moves to `M @ v`. The others are one number
        or N. `ids` are the custom indices, by default 0 to N - 1, and `masks` are by default 255. It holds its BLASes.
        """
        made: AccelerationStructure = import_rays().tlas(
            self._builtins, blases, transforms, ids, masks, hit_groups, name
        )
        return made

    def compute(
        self,
        shader: ShaderLike,
        *,
        constants: Mapping[Any, Any] | None = None,
        defines: Mapping[str, Any] | None = None,
        include: StrPath | Sequence[StrPath] | None = None,
        reload: bool = False,
        subgroup_size: int | None = None,
        name: str | None = None,
    ) -> Pipeline:
        """A compute pipeline. A shader is GLSL text, SPIR-V bytes, a path, or a `Shader`.

        `constants` are specialization constants, by name or id. `defines` are macros. `include` is folders to search
        after the file's own. With `reload`, the next frame or list uses the new code once a file has changed.
        `subgroup_size` requires that size, of those that `adapter.limits` allows.
        """
        options = {"defines": defines, "include": include, "reload": reload, "subgroup_size": subgroup_size}
        return self._pipelines.compute(shader, constants, name, **options)

    def graphics(
        self,
        vertex: ShaderLike | None = None,
        fragment: ShaderLike | None = None,
        *,
        topology: str | None = None,
        polygon: str = "fill",
        line_width: float = 1.0,
        cull: str | None = None,
        front_face: str = "counter_clockwise",
        depth_bias: float | Sequence[float] | None = None,
        blend: str | Blend | Sequence[str | Blend | None] | None = None,
        depth_test: str | bool = "less",
        depth_write: bool | None = None,
        depth_clamp: bool = False,
        stencil: Stencil | tuple[Stencil, Stencil] | None = None,
        alpha_to_coverage: bool = False,
        sample_shading: float = 0.0,
        conservative: bool = False,
        vertex_formats: Mapping[str | int, str] | None = None,
        geometry: ShaderLike | None = None,
        tess_control: ShaderLike | None = None,
        tess_evaluation: ShaderLike | None = None,
        patch_points: int = 3,
        task: ShaderLike | None = None,
        mesh: ShaderLike | None = None,
        constants: Mapping[Any, Any] | None = None,
        defines: Mapping[str, Any] | None = None,
        include: StrPath | Sequence[StrPath] | None = None,
        reload: bool = False,
        name: str | None = None,
    ) -> Pipeline:
        """A graphics pipeline. Attachment formats come from the pass, and the vertex layout from the buffers.

        `topology` is Vulkan's name, "triangle_list" by default. `cull` is "front" or "back". `depth_bias` is
        (constant, slope, clamp), or shorter. `blend` is "alpha", "premultiplied", "add", a `Blend`, or one for each
        attachment. Depth is written whenever it is tested, unless `depth_write` says otherwise.

        `polygon` is "fill", "line" or "point". `depth_clamp` keeps what lies before the near plane or behind the far
        one. `sample_shading` is the least share of a pixel's samples that are shaded apart, and True is all.
        `conservative` draws every pixel that a primitive touches. `vertex_formats` gives packed inputs their formats,
        by name or location. `mesh`, with or without `task`, takes the place of `vertex`.
        `constants`, `defines`, `include` and `reload` are as in `compute`, for all the stages.
        """
        shaders = {  # in the order that they run
            "vertex": vertex,
            "tess_control": tess_control,
            "tess_evaluation": tess_evaluation,
            "geometry": geometry,
            "task": task,
            "mesh": mesh,
            "fragment": fragment,
        }
        return self._pipelines.graphics(
            shaders,
            constants,
            name,
            {"defines": defines, "include": include, "reload": reload},
            topology=topology,
            patch_points=patch_points,
            polygon=polygon,
            line_width=line_width,
            depth_clamp=depth_clamp,
            alpha_to_coverage=alpha_to_coverage,
            sample_shading=sample_shading,
            conservative=conservative,
            vertex_formats=vertex_formats,
            cull=cull,
            front_face=front_face,
            depth_bias=depth_bias,
            depth_test=depth_test,
            depth_write=depth_write,
            stencil=stencil,
            blend=blend,
        )

    def ray_tracing(
        self,
        raygen: ShaderLike,
        *,
        miss: ShaderLike | Sequence[ShaderLike] = (),
        hit: ShaderLike | Hit | Sequence[ShaderLike | Hit] = (),
        callable: ShaderLike | Sequence[ShaderLike] = (),
        depth: int = 1,
        constants: Mapping[Any, Any] | None = None,
        defines: Mapping[str, Any] | None = None,
        include: StrPath | Sequence[StrPath] | None = None,
        reload: bool = False,
        name: str | None = None,
    ) -> Pipeline:
        """A ray-tracing pipeline. Shaders and instances name the entries of `miss`, `hit` and `callable` by place.

        A hit group is a closest-hit shader or a `Hit`. `depth` is how many traces can be under way within each other.
        """
        options = {"defines": defines, "include": include, "reload": reload}
        return self._pipelines.ray_tracing(
            constants, name, options, raygen=raygen, miss=miss, hit=hit, callable=callable, depth=depth
        )

    def commands(self, queue: str = "graphics", *, name: str | None = None) -> Commands:
        """A new list. "compute" and "transfer" fall back to the nearest queue that the device has."""
        if self._pipelines.reloaders:
            self._pipelines.poll()
        return Commands(self._builtins, queue, name)

    def submit(self, *lists: Commands) -> Ticket:
        """Runs the lists in this order, whichever thread recorded them and when."""
        return submit(self._submitter, lists)

    def frames(self, window: Window | None = None, *, count: int | None = None, in_flight: int = 2) -> Iterator[Frame]:
        """Yields frames until there have been `count`, or the window closes. Each is presented when the loop moves on.

        A frame begins once fewer than `in_flight`, from 1 to 4, are unfinished on the GPU.
        """
        from pumice.frames.loop import frames

        return _reloading(frames(self._streamer, window, count, in_flight), self._pipelines)

    def trace(self, *, name: str | None = None) -> Trace:
        """A `with` block that notes every command, level and barrier that is submitted in it, and why."""
        return Trace(name=name, _submitter=self._submitter)

    def wait(self, timeout: float | None = None) -> None:
        """Waits for all that has been submitted, or raises `TimeoutError`."""
        self._submitter.everything().wait(timeout)
        self._submitter.downloads.finish(False)

    def stats(self) -> Stats:
        """What the device holds, after freeing all that is no longer in use."""
        self._samplers.forget_recent()
        return take_stats(self._submitter)

    def close(self) -> None:
        """Waits for the GPU, and destroys everything that the device has made."""
        self._submitter.close()
        self._context.instance.raise_messages()

    def __enter__(self) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        name = f'"{self.name}" ' if self.name else ""
        closed = " (closed)" if self._context.closed else ""
        return f"<Device {name}{self.adapter.name}{closed}>"


def _reloading(frames: Iterator[Frame], factory: PipelineFactory) -> Iterator[Frame]:
    for frame in frames:
        factory.poll()
        yield frame
