"""Generates the Vulkan bindings, compiles every module that imports `cython`, and fetches the shader compiler."""

import os
import re
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

sys.path.insert(0, str(Path(__file__).parent))
import codegen
from codegen import shaderc

SOURCE = Path("src")
DIRECTIVES = {"language_level": 3, "cdivision": True, "infer_types": True, "auto_pickle": False}
UNIX_FLAGS = ["-O2", "-g0", "-fno-strict-aliasing", "-Wno-sign-compare", "-include", "src/pumice/refcount.h"]
FLAGS = [] if sys.platform == "win32" else UNIX_FLAGS
if sys.platform == "linux":
    FLAGS.append("-fno-plt")  # most calls are into the interpreter
JOBS = min(os.cpu_count() or 1, 8)


def extensions() -> list[Extension]:
    return [
        Extension(
            ".".join(path.relative_to(SOURCE).with_suffix("").parts),
            [path.as_posix()],
            include_dirs=[str(SOURCE), numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_25_API_VERSION")],
            depends=[(SOURCE / "pumice/vulkan/vk.h").as_posix()],  # Cython misses it, and it sizes `Context`
            extra_compile_args=FLAGS,
        )
        for path in sorted(SOURCE.rglob("*.py"))
        if re.search(r"^(import|from) cython\b", path.read_text(encoding="utf-8"), re.MULTILINE)
    ]


class Compile(build_ext):
    """Runs Cython only when something is built, so that making an sdist or reading the metadata is quick."""

    def run(self) -> None:
        options = {"build_dir": "build", "include_path": [str(SOURCE)], "compiler_directives": DIRECTIVES}
        translated = {module.name: module for module in cythonize(self.extensions, nthreads=JOBS, **options)}
        for module in self.extensions:
            module.sources, module.depends = translated[module.name].sources, translated[module.name].depends
        self.parallel = self.parallel or JOBS
        super().run()
        shaderc.bundle(Path(SOURCE if self.inplace else self.build_lib, "pumice/shaders/shaderc"))


class CopySources(build_py):
    """A compiled module's source is installed for editors and type checkers, which can't follow a cimport."""

    def build_module(self, module: str, module_file: str, package: str) -> tuple[str, bool]:
        target, copied = super().build_module(module, module_file, package)
        Path(target).write_bytes(Path(module_file).read_bytes().replace(b"from cython.cimports.pumice", b"from pumice"))
        return target, copied


if __name__ == "__main__":
    codegen.generate(SOURCE / "pumice")
    setup(ext_modules=extensions(), cmdclass={"build_ext": Compile, "build_py": CopySources})
