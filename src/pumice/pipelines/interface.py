"""Works out which of the stages' declarations are one resource, and the names and numbers that each goes by.

Within a stage, blocks that alias a binding are one. Between stages, declarations are one if they have the same name,
type and number. Where a name is left with several resources, each is called "stage.name", and if their types agree the
plain name stands for them all.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, NamedTuple

from pumice.errors import ShaderError, UsageError, shown, suggest
from pumice.shaders.blocks import Block, merge
from pumice.shaders.module import Module, Resource

Key = str | tuple[int, int]


class ShaderResource(NamedTuple):
    """What a pipeline's shaders declare under one name. It comes from `Pipeline.resources`."""

    kind: str
    """"uniform", "storage", "combined", "sampled_image", "sampler", "storage_image", "uniform_texel" or
    "storage_texel"."""
    set: int
    """As the shader numbers it, like `binding`."""
    binding: int
    count: int  # type: ignore[assignment]
    """The length of an array, 0 if it has none, or else 1."""
    stages: tuple[str, ...]
    """Those that use it. With none, it need not be bound."""
    reads: bool
    writes: bool


@dataclass(eq=False)
class Binding:
    """A resource as all the stages see it."""

    resource: Resource
    numbered: bool  # by the user, and not by the compiler
    name: str = ""
    stages: dict[str, Resource] = field(default_factory=dict)  # those that use it
    declared: list[tuple[str, Resource]] = field(default_factory=list)  # by any stage, under any alias
    dynamic: bool = False  # a uniform block that the ring can feed

    def add(self, stage: str, resource: Resource, aliases: Sequence[Resource]) -> None:
        self.declared += [(stage, alias) for alias in aliases]
        if resource.used:
            self.resource = (self.stages and _joined(self.resource, resource)) or resource
            self.stages[stage] = self.stages.get(stage, resource).aliased(resource)  # rays have several shaders a stage

    @property
    def blocks(self) -> list[Block]:
        """The ways in which a buffer is declared, its own block first."""
        others = [alias.block for _, alias in self.declared if alias.aliases]
        return [block for block in [self.resource.block, *others] if block]


class Interface:
    def __init__(self, modules: Sequence[Module], label: str) -> None:
        self._label = label
        self._all = _gather(modules)
        self.targets: dict[Key, list[Binding]] = {}  # of each name and number
        self.shared: dict[str, Resource] = {}  # the plain names that stand for several, with a type that covers them
        self._name()
        self.bindings = {binding.name: binding for binding in self._all if binding.stages}
        self.names = [key for key in self.targets if isinstance(key, str)]
        self.synonyms = frozenset(
            name for name in self.names if name not in self.bindings and any(it.stages for it in self.targets[name])
        )

    def _name(self) -> None:
        holders: dict[str, dict[Binding, list[str]]] = defaultdict(lambda: defaultdict(list))
        for binding in self._all:
            binding.name = binding.resource.name
            for stage, alias in binding.declared:
                holders[alias.name][binding].append(stage)
                if binding not in self.targets.setdefault((alias.set, alias.binding), []):
                    self.targets[alias.set, alias.binding].append(binding)
        for name, held in holders.items():
            used = [binding for binding in held if binding.stages]
            if len(used) < 2:
                self.targets[name] = used or [next(iter(held))]
            elif common := _common([binding.resource for binding in used]):
                self.targets[name], self.shared[name] = used, common
            for binding, stages in held.items() if len(held) > 1 else ():
                self.targets |= {f"{stage}.{name}": [binding] for stage in stages}
                if len(used) > 1 and binding.name == name:
                    binding.name = f"{stages[0]}.{name}"

    def numbers(self, stage: str) -> dict[str, tuple[int, int]]:
        """The set and binding of each of that stage's names. A table has a set, and unused ones come last in set 0."""
        tables = [binding for binding in self.bindings.values() if not binding.resource.count]
        others = sorted((binding for binding in self._all if binding not in tables), key=lambda it: not it.stages)
        places = {it: (0, n) for n, it in enumerate(others)} | {it: (n, 0) for n, it in enumerate(tables, 1)}
        return {alias.name: place for it, place in places.items() for owner, alias in it.declared if owner == stage}

    def feeds(self, binding: Binding) -> Iterator[tuple[str, Block]]:
        """The names by which `uniforms` sets a block, each with its layout. A later name overrides the first."""
        plain, block = binding.resource.name, binding.resource.block
        assert block
        if plain in self.shared:
            yield plain, self.shared[plain].block or block
        for name in dict.fromkeys([binding.name, *(f"{stage}.{plain}" for stage, _ in binding.declared)]):
            if name in self.targets:
                yield name, block

    def blocks(self) -> dict[str, Block]:
        """By each name, the block as that name declares it."""
        found = {}
        for name in self.names:
            binding = self.targets[name][0]
            own = [alias for _, alias in binding.declared if alias.name == name and alias.aliases]
            if block := (self.shared.get(name) or next(iter(own), binding.resource)).block:
                found[name] = block
        return found

    def resources(self) -> dict[str, ShaderResource]:
        records = {}
        for name in self.names:
            first = self.targets[name][0].resource
            uses = {stage: use for binding in self.targets[name] for stage, use in binding.stages.items()}
            reads, writes = any(use.reads for use in uses.values()), any(use.writes for use in uses.values())
            records[name] = ShaderResource(
                first.kind, first.set, first.binding, first.count, tuple(uses), reads, writes
            )
        return records

    def resolve(self, given: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
        """From resources by any name or number to resources by their bindings' own names."""
        resolved: dict[str, Any] = {}
        keys: dict[str, Key] = {}
        for key, value in sorted(given, key=lambda item: item[0] not in self.shared):
            if key == "name" and key not in self.targets:  # of the bindings themselves
                resolved[key] = value
                continue
            for binding in self._find(key):
                earlier = keys.get(binding.name)
                if earlier is not None and earlier not in self.shared and resolved[binding.name] is not value:
                    raise UsageError(
                        f"{earlier!r} and {key!r} are one binding of {self._label}, so give only one of them. "
                        "For two resources, declare two bindings."
                    )
                keys[binding.name], resolved[binding.name] = key, value
        return resolved

    def _find(self, key: Any) -> list[Binding]:
        if key not in self.targets:
            numbers = sorted(number for number in self.targets if isinstance(number, tuple))
            hint = suggest(key, self.names) if isinstance(key, str) else f" As (set, binding), it has {numbers}."
            raise UsageError(f"{self._label} has no binding {shown(key)}.{hint}")
        used = [binding for binding in self.targets[key] if binding.stages]
        stages = [stage for binding in used for stage in binding.stages]
        if len(set(stages)) < len(stages) or len({binding.resource.kind for binding in used}) > 1:
            names = " and ".join(f"`{binding.name}`" for binding in used)
            raise UsageError(f"{names} of {self._label} are different resources at {key}. Bind them by name.")
        return used


def _gather(modules: Sequence[Module]) -> list[Binding]:
    bindings: list[Binding] = []
    by_name: dict[str, list[Binding]] = defaultdict(list)
    for module in modules:
        groups = defaultdict(list)
        for resource in sorted(module.resources, key=lambda resource: (resource.set, resource.binding)):
            groups[resource.aliases or resource.name].append(resource)
        for aliases in groups.values():
            resource = reduce(Resource.aliased, [alias for alias in aliases if alias.used] or aliases)
            namesakes = (binding for alias in aliases for binding in by_name[alias.name])
            binding = next((it for it in namesakes if _is_same(it, resource, module)), None)
            if any(it is not binding and module.stage in dict(it.declared) for it in by_name[resource.name]):
                raise ShaderError(
                    f"Two {module.stage} shaders declare `{resource.name}` with different types or bindings. Declare "
                    "it the same way in both, or give them different names."
                )
            if binding is None:
                bindings.append(binding := Binding(resource, module.numbered))
            binding.add(module.stage, resource, aliases)
            for alias in aliases:
                by_name[alias.name].append(binding)
    return bindings


def _is_same(binding: Binding, resource: Resource, module: Module) -> bool:
    known = binding.resource
    apart = binding.numbered and module.numbered and (known.set, known.binding) != (resource.set, resource.binding)
    return not apart and _joined(known, resource) is not None


def _common(resources: Sequence[Resource]) -> Resource | None:
    common: Resource | None = resources[0]
    for resource in resources[1:]:
        common = common and _joined(common, resource)
    return common


def _joined(a: Resource, b: Resource) -> Resource | None:
    """A type that serves two stages, of which each may declare a part of a block."""
    facts = ("kind", "count", "view_kind", "multisampled", "sample_kind")
    if any(getattr(a, fact) != getattr(b, fact) for fact in facts):
        return None
    if not a.block or not b.block or a.block == b.block:
        return a
    try:
        larger = max(a.block, b.block, key=lambda block: block.size)
        return replace(a, block=merge(a.block, b.block) if a.kind == "uniform" else larger)
    except ShaderError:
        return None
