"""Lets mypy and import-linter follow `from cython.cimports.pumice... import`, and the cimports of .pxd files."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
STUBS = ROOT / "build/typings/cython"
_CIMPORT = re.compile(
    r"^from (?:cython\.cimports\.(pumice\S*) import|(pumice\S*) cimport) (\([^)]*\)|.*)", re.MULTILINE
)


def module_of(path: Path) -> str:
    return ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")


def write_stubs() -> None:
    """Each cimportable module stands for its .py file. What only a .pxd declares is C's, which Cython checks."""
    shutil.rmtree(STUBS, ignore_errors=True)
    unchecked = "from typing import Any\n\ndef __getattr__(name: str) -> Any: ...\n"
    stubs = {STUBS / "__init__.pyi": (ROOT / "typings/cython.pyi").read_text(encoding="utf-8")}
    stubs[STUBS / "cimports/__init__.pyi"] = unchecked
    for declarations in SOURCE.rglob("*.pxd"):
        stub = STUBS / "cimports" / declarations.relative_to(SOURCE).with_suffix(".pyi")
        has_code = declarations.with_suffix(".py").exists()
        stubs[stub] = f"from {module_of(declarations)} import *\n" if has_code else unchecked
        stubs |= {folder / "__init__.pyi": "" for folder in stub.parents if STUBS / "cimports" in folder.parents}
    for stub, text in stubs.items():
        stub.parent.mkdir(parents=True, exist_ok=True)
        stub.write_text(text, encoding="utf-8")


def cimports() -> Iterator[tuple[str, str, int, str]]:
    """The importer, the imported module, the line and its text, for each cimport of one of Pumice's modules."""
    for path in [*SOURCE.rglob("*.py"), *SOURCE.rglob("*.pxd")]:
        text = path.read_text(encoding="utf-8")
        for found in _CIMPORT.finditer(text):
            source, line = found[1] or found[2], text.count("\n", 0, found.start()) + 1
            is_package = SOURCE.joinpath(*source.split(".")).is_dir()
            names = [name.split()[0] for name in re.findall(r"\w[\w ]*", found[3].partition("#")[0])]
            for imported in [f"{source}.{name}" for name in names] if is_package else [source]:
                yield module_of(path), imported, line, found[0]
