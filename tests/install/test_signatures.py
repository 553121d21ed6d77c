"""What help() and editors show of the public classes. `routes.py` runs this on installed wheels too."""

import ast
import inspect
import pydoc
import sys
from pathlib import Path

import pytest

import pumice

CLASSES = [found for name in pumice.__all__ if inspect.isclass(found := getattr(pumice, name))]
COMPILED = [found for found in CLASSES if not sys.modules[found.__module__].__file__.endswith(".py")]


def source_of(kind):
    compiled = Path(sys.modules[kind.__module__].__file__)
    module = ast.parse(compiled.with_name(compiled.name.partition(".")[0] + ".py").read_text(encoding="utf-8"))
    return next(node for node in module.body if getattr(node, "name", None) == kind.__name__)


def test_the_hot_classes_are_compiled():
    assert {pumice.Buffer, pumice.Commands, pumice.Pass, pumice.Ticket} <= set(COMPILED)


@pytest.mark.parametrize("kind", CLASSES)
def test_a_class_says_what_it_is(kind):
    assert kind.__doc__


@pytest.mark.parametrize("kind", COMPILED)
def test_a_compiled_method_has_the_signature_and_docstring_of_its_source(kind):
    manual = pydoc.plain(pydoc.render_doc(kind))
    methods = [node for node in source_of(kind).body if isinstance(node, ast.FunctionDef) and node.name[0] != "_"]
    documented = [node for node in methods if ast.get_docstring(node) and hasattr(kind, node.name)]
    assert documented or not methods
    for node in documented:
        assert ast.get_docstring(node).partition("\n")[0] in manual
        if callable(method := getattr(kind, node.name)):
            signature = inspect.signature(method)
            written = {arg.arg: bool(arg.annotation) for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
            assert {name: p.annotation is not p.empty for name, p in signature.parameters.items()} == written
