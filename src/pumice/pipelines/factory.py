"""Makes a device's pipelines. What builds one is imported with the first, which keeps `import pumice` quick."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from pumice.arguments import check_bool, check_int, check_name
from pumice.pipelines.pipeline import Pipeline
from pumice.pipelines.program import Program
from pumice.resources.sampler import Samplers
from pumice.shaders.source import Files, describe
from pumice.submission.submitter import Submitter

if TYPE_CHECKING:
    from pumice.pipelines.layout import Linked, Request
    from pumice.pipelines.reloading import Reloader

RECENT = 32


class PipelineFactory:
    def __init__(self, submitter: Submitter) -> None:
        self.submitter, self.samplers = submitter, Samplers(submitter)
        self.uniform_names: set[str] = set()  # of every block that some pipeline has declared
        self.reloaders: set[weakref.ref[Reloader]] = set()
        self._recent: dict[object, Linked] = {}  # so that making a pipeline again compiles nothing

    def compute(self, shader: Any, constants: Any, name: Any, **options: Any) -> Pipeline:
        from pumice.pipelines.building import compute_program

        return self._make(compute_program, [("compute", shader)], constants, name, **options)

    def graphics(
        self, shaders: Mapping[str, Any], constants: Any, name: Any, options: Mapping[str, Any], **state: Any
    ) -> Pipeline:
        from pumice.pipelines.building import graphics_program
        from pumice.pipelines.fixed_state import check_stages

        given = {stage: shader for stage, shader in shaders.items() if shader is not None}
        check_stages(self.submitter.context, given)
        return self._make(partial(graphics_program, **state), given.items(), constants, name, **options)

    def ray_tracing(self, constants: Any, name: Any, options: Mapping[str, Any], **shaders: Any) -> Pipeline:
        from pumice.pipelines.rays import Groups, ray_program

        groups = Groups(self.submitter.context, **shaders)
        build = partial(ray_program, submitter=self.submitter, groups=groups)
        return self._make(build, groups.shaders, constants, name, **options)

    def poll(self) -> None:
        """Builds again each pipeline with `reload=True` whose files have changed."""
        for reference in list(self.reloaders):
            if reloader := reference():
                reloader.poll()

    def _make(
        self,
        build: Callable[[Linked, Samplers], Program],
        shaders: Iterable[tuple[str, Any]],
        constants: Any,
        name: Any,
        *,
        defines: Any = None,
        include: Any = None,
        reload: Any = False,
        subgroup_size: Any = None,
    ) -> Pipeline:
        from pumice.pipelines.layout import Request
        from pumice.pipelines.specialization import check_constants

        self.submitter.context.ensure()
        reload = check_bool("reload", reload)
        request = Request(
            tuple(describe(shader, stage, defines, include) for stage, shader in shaders),
            check_constants(constants),
            None if subgroup_size is None else check_int("subgroup_size", subgroup_size, 1),
            check_name(name),
        )
        program = build(self._link(request, Files()), self.samplers)
        if not reload:
            return Pipeline(program, None)

        from pumice.pipelines.reloading import Reloader

        again = request._replace(reloaded=True)
        reloader = Reloader(program, lambda files: build(self._link(again, files), self.samplers))
        self.reloaders.add(weakref.ref(reloader, self.reloaders.discard))
        return Pipeline(program, reloader)

    def _link(self, request: Request, files: Files) -> Linked:
        from pumice.pipelines.layout import Linked

        key = (request.sources, repr(request[1:]))  # 1 equals 1.0, but only one of them suits an int
        linked = self._recent.pop(key, None)
        if linked is None or not linked.files.unchanged():
            linked = Linked(self.submitter, request, files)
            targets = linked.interface.targets
            self.uniform_names.update(
                name for name in linked.interface.names if targets[name][0].resource.kind == "uniform"
            )
        self._recent[key] = linked
        if len(self._recent) > RECENT:
            self._recent.pop(next(iter(self._recent)), None)
        return linked
