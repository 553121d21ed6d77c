"""Writes docs/api.md from the signatures and docstrings in the source. A test fails while that page is stale.

It shows every method and property with a public name, but for those that are C's alone. It shows each field of a
record, and any other attribute that has a docstring.
"""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/api.md"
COMMAND = "python3 dev.py run python -m codegen.reference"

INTRODUCTION = f"""# API reference

<!-- Written from the source by `{COMMAND}`. -->

Every public name, with its parameters and defaults. The [other pages](../README.md#the-manual) have the rules and
examples, and editors show the parameters' types.

A `name=` shows in errors, traces and RenderDoc, and is the object's `name`. An object that has `close()` is a context
manager. An argument of the wrong type raises `TypeError`.

| Environment variable | Meaning |
|---|---|
| `PUMICE_ADAPTER` | The GPU that `Device()` picks: an index or part of a name |
| `PUMICE_CACHE` | The folder for compiled shaders and pipelines, by default `pumice` in the user's cache folder. |
"""

# Each section's names, by the module that offers them. Those of other modules than `pumice` are reached as results.
SECTIONS = {
    "Devices": {
        "pumice": "Device adapters Adapter Stats Handles",
        "pumice.vulkan.adapter": "Heap",
        "pumice.vulkan.allocator": "HeapUse",
    },
    "Resources": {
        "pumice": "Buffer TexelView CudaArray Sampler Table AccelerationStructure Format Image View Region",
        "pumice.resources.texels": "Texels Display",
    },
    "Shaders": {"pumice": "Shader Pipeline Bindings Blend Stencil Hit", "pumice.pipelines.interface": "ShaderResource"},
    "Recording": {"pumice": "Commands Pass Ticket Timer Query State", "pumice.commands.queries": "Measurement"},
    "Frames": {"pumice": "Frame Window ImGui Streaming"},
    "Traces": {"pumice": "Trace", "pumice.trace.records": "Barrier Command Level Submit Wait Use Range"},
    "Errors": {
        "pumice": "Error UsageError UnsupportedError ShaderError FileFormatError OutOfMemoryError DeviceLostError "
        "ValidationError"
    },
    "Files on the host": {
        "pumice.files": "read write describe convert resize with_mips make_usable decode to_float from_float "
        "encode_png Texture",
        "pumice.formats": "info",
    },
}
IMPORTED = ("pumice", "pumice.files", "pumice.formats")

CONSTRUCTED = ("Blend", "Device", "ImGui", "Shader", "Stencil", "Texture", "Trace", "Window")
PROTOCOLS = ("__array__", "__cuda_array_interface__", "__dlpack__", "__getitem__")

Definition = ast.ClassDef | ast.FunctionDef


def find(module: str, name: str) -> Definition:
    """Follows imports to where a name is defined."""
    path = ROOT.joinpath("src", *module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    body = ast.parse(path.read_text(encoding="utf-8")).body
    for node in body + [inner for outer in body if isinstance(outer, ast.If) for inner in outer.body]:
        if isinstance(node, Definition) and node.name == name:
            return node
        if isinstance(node, ast.ImportFrom) and node.module and name in [alias.name for alias in node.names]:
            return find(node.module, name)
    raise LookupError(f"{module} has no {name}.")


@functools.cache
def c_methods() -> dict[str, list[str]]:
    """For each compiled class, the methods that Python can't see."""
    text = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.pxd"))
    classes = re.findall(r"^cdef class (\w+).*\n((?: .*\n|\n)*)", text, re.MULTILINE)
    return {name: re.findall(r"^ +cdef [^(\n]*?(\w+)\(", body, re.MULTILINE) for name, body in classes}


def source(node: ast.AST) -> str:
    return ast.unparse(node).replace("'", '"')


def type_of(annotation: ast.expr | None) -> str:
    text = source(annotation) if annotation else "Any"
    text = re.sub(r"\bArray\b", "np.ndarray", text.replace("[Any]", "").replace("AbstractContext", "Context"))
    return "" if text in ("Any", "None") else f"`{text}`"


def parameters(function: ast.FunctionDef) -> str:
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^(self|cls)(, /)?(, )?|, _\w+=None", "", source(function.args))


def about(node: Definition) -> str:
    return ast.get_docstring(node) or ""


def called(title: str, function: ast.FunctionDef) -> str:
    """A list item: how it is called, what it returns, and its docstring."""
    returns = type_of(function.returns)
    item = f"- **`{title}`**`({parameters(function)})`"
    if returns:
        item += f" → {returns}"
    text = re.sub(r"\n(?=.)", "\n  ", about(function))
    return f"{item}<br>\n  {text}" if text else item


def attributes(body: list[ast.stmt]) -> Iterator[tuple[str, ast.AnnAssign | ast.Assign, str]]:
    """Each assignment's name, with the docstring that follows it."""
    for node, after in itertools.pairwise([*body, ast.Pass()]):
        text = after.value.value if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant) else ""
        if isinstance(node, ast.AnnAssign | ast.Assign):
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            yield source(target).removeprefix("self."), node, str(text)
        elif isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from attributes(node.body)


def members(kind: ast.ClassDef) -> Iterator[str]:
    marks = " ".join(map(source, kind.bases + kind.decorator_list))
    record = re.search("dataclass|NamedTuple|Protocol|Flag", marks)
    hidden = c_methods().get(kind.name, ())

    def public(name: str) -> bool:
        return name in PROTOCOLS or not (name.startswith("_") or name in hidden)

    rows = [
        (name, type_of(getattr(node, "annotation", None)), text)
        for name, node, text in attributes(kind.body)
        if public(name) and (record or text)
    ]
    functions = [node for node in kind.body if isinstance(node, ast.FunctionDef) and public(node.name)]
    decorators = [source(decorator) for node in functions for decorator in node.decorator_list]
    methods = []
    for node in functions:
        own = list(map(source, node.decorator_list))
        if "property" in own or "cached_property" in own:
            settable = " It can be set." if f"{node.name}.setter" in decorators else ""
            rows.append((node.name, type_of(node.returns), about(node) + settable))
        elif not {f"{node.name}.setter", "cython.cfunc"}.intersection(own):
            methods.append(called(f"{kind.name}.{node.name}" if "classmethod" in own else node.name, node))
    if cells := [[f"`{name}`", type, " ".join(text.split())] for name, type, text in rows if text]:
        lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in cells]
        yield "\n".join(["| Attribute | Type | Meaning |", "|---|---|---|", *lines])
    if plain := [f"`{name}` ({type})" if type else f"`{name}`" for name, type, text in rows if not text]:
        yield textwrap.fill(f"{'Other attributes' if cells else 'Attributes'}: {', '.join(plain)}.", 120)
    if methods:
        yield "\n".join(methods)


def constructor(kind: ast.ClassDef) -> str:
    for node in kind.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            return parameters(node)
    fields = [(name, node.value) for name, node, _ in attributes(kind.body)]
    return ", ".join(f"{name}={default(value)}" if value else name for name, value in fields)


def default(value: ast.expr) -> str:
    if not isinstance(value, ast.Call):
        return source(value)
    options = {option.arg: source(option.value) for option in value.keywords}  # of a dataclass's field()
    return options.get("default") or f"{options['default_factory']}()"


def entry(module: str, name: str) -> Iterator[str]:
    node = find(module, name)
    title = f"{module}.{name}" if module in IMPORTED else name
    yield f"### {name}"
    if isinstance(node, ast.FunctionDef):
        yield called(title, node)
        return
    if name in CONSTRUCTED:
        yield f"**`{title}`**`({constructor(node)})`"
    documented = " ".join(names for section in SECTIONS.values() for names in section.values()).split()
    bases = [base for base in map(source, node.bases) if base in documented or base.endswith("Error")]
    linked = [f"[{base}](#{base.lower()})" if base in documented else f"`{base}`" for base in bases]
    descent = f" Derives from {' and '.join(linked)}." if linked else ""
    if text := about(node) + descent:
        yield text
    if name != "Format":  # it has hundreds
        yield from members(node)


def render() -> str:
    contents, parts = ["| Section | Names |", "|---|---|"], []
    for section, modules in SECTIONS.items():
        entries = [(module, name) for module, names in modules.items() for name in names.split()]
        contents.append(f"| {section} | {', '.join(f'[{name}](#{name.lower()})' for _, name in entries)} |")
        parts += [f"## {section}", *(part for module, name in entries for part in entry(module, name))]
    return "\n\n".join([INTRODUCTION.rstrip(), "\n".join(contents), *parts]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")
