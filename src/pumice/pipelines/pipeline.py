"""The pipeline that users hold. What builds one is imported with the first, which keeps `import pumice` quick."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from pumice.arguments import check_name
from pumice.errors import UsageError
from pumice.pipelines.bindings import Bindings

if TYPE_CHECKING:
    from pumice.pipelines.building import ComputeProgram, GraphicsProgram
    from pumice.pipelines.slots import Filled


class Pipeline:
    """Shaders and their fixed state. Made by `Device.compute` and `Device.graphics`.

    One that needs no resources can stand for its bindings in a draw or a dispatch.
    """

    def __init__(self, program: ComputeProgram | GraphicsProgram, fill: Callable[[Mapping[str, Any]], Filled]) -> None:
        self.program, self.name, self._fill = program, program.linked.name, fill
        self._unbound: Bindings | None = None

    @property
    def local_size(self) -> tuple[int, int, int] | None:
        """The size of a compute shader's workgroup."""
        return self.program.local_size

    @property
    def handle(self) -> int:
        """The VkPipeline of a compute pipeline."""
        self.program.linked.ensure()
        if self.program.compute is None:
            raise UsageError(
                f"{self.program.linked.label} is a graphics pipeline, with a VkPipeline for each kind of pass."
            )
        return int(self.program.compute.value)

    @property
    def layout_handle(self) -> int:
        """The VkPipelineLayout. It has one descriptor set, which `Bindings.handle` fills."""
        self.program.linked.ensure()
        return int(self.program.linked.layout.pipeline_layout.value)

    def bind(self, /, **resources: Any) -> Bindings:
        """Immutable bindings, by the shaders' own names: the instance name, or else the block name.

        A sampled image takes a view, or `(view, sampler)`. An array takes a list. A uniform block that is left out is
        fed by `uniforms`.
        """
        linked = self.program.linked
        linked.ensure()
        name = None if "name" in linked.names else check_name(resources.pop("name", None))
        linked.home.context.collect()
        return Bindings(self.program, self._fill(resources), name)

    def unbound(self) -> Bindings:
        self._unbound = self._unbound or self.bind()
        return self._unbound

    def close(self) -> None:
        """Closes its bindings too. Lists that already use them still run."""
        self.program.linked.closed = True
        self.program.linked.home.context.closes += 1

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        linked = self.program.linked
        parts = [*linked.bindings, "push constants"] if linked.push else list(linked.bindings)
        details = "closed" if linked.closed else ", ".join(parts)
        return f"<Pipeline {linked.label}: {details}>" if details else f"<Pipeline {linked.label}>"
