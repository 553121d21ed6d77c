"""Generates the Vulkan bindings, then compiles every module that imports `cython`."""

import os
import re
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, str(Path(__file__).parent))
import codegen

SOURCE = Path("src")
DIRECTIVES = {"language_level": 3, "cdivision": True, "infer_types": True, "auto_pickle": False}
FLAGS = [] if sys.platform == "win32" else ["-O2", "-g0", "-fno-strict-aliasing"]


def extensions() -> list[Extension]:
    return [
        Extension(
            ".".join(path.relative_to(SOURCE).with_suffix("").parts),
            [path.as_posix()],
            include_dirs=[str(SOURCE)],
            extra_compile_args=FLAGS,
        )
        for path in sorted(SOURCE.rglob("*.py"))
        if re.search(r"^(import|from) cython\b", path.read_text(encoding="utf-8"), re.MULTILINE)
    ]


if __name__ == "__main__":
    codegen.generate(SOURCE / "pumice")
    jobs = min(os.cpu_count() or 1, 8)
    setup(
        ext_modules=cythonize(
            extensions(), build_dir="build", include_path=[str(SOURCE)], compiler_directives=DIRECTIVES, nthreads=jobs
        ),
        options={"build_ext": {"parallel": jobs}},
    )
