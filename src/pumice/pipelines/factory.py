"""Makes a device's pipelines. What builds one is imported with the first, which keeps `import pumice` quick."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from pumice.arguments import check_name
from pumice.pipelines.pipeline import Pipeline
from pumice.resources.sampler import Samplers
from pumice.submission.submitter import Submitter

if TYPE_CHECKING:
    from pumice.pipelines.layout import Linked


class PipelineFactory:
    def __init__(self, submitter: Submitter) -> None:
        self.submitter, self.samplers = submitter, Samplers(submitter)
        self.uniform_names: set[str] = set()  # of every block that some pipeline has declared

    def compute(self, shader: Any, constants: Any, name: Any) -> Pipeline:
        from pumice.pipelines.building import compute_program

        return Pipeline(compute_program(self._link({"compute": shader}, constants, name), self.samplers))

    def graphics(self, shaders: Mapping[str, Any], constants: Any, name: Any, **state: Any) -> Pipeline:
        from pumice.pipelines.building import graphics_program

        given = {stage: shader for stage, shader in shaders.items() if shader is not None or stage == "vertex"}
        return Pipeline(graphics_program(self._link(given, constants, name), self.samplers, **state))

    def _link(self, shaders: Mapping[str, Any], constants: Any, name: Any) -> Linked:
        from pumice.pipelines.layout import Linked

        linked = Linked(self.submitter, shaders, constants, check_name(name))
        self.uniform_names |= {r.name for module in linked.modules for r in module.resources if r.kind == "uniform"}
        return linked
