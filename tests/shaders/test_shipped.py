"""The library's own shaders ship as SPIR-V."""

import runpy
import subprocess
from pathlib import Path
from types import SimpleNamespace

from pumice.shaders.compiler import load

shaders = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "codegen/shaders.py")))


def test_none_is_stale():
    assert shaders.stale() == [], "Run: python dev.py run python -m codegen.shaders"


def test_a_changed_include_makes_a_shader_stale(tmp_path):
    source, include, output = tmp_path / "a.comp", tmp_path / "size.glsl", tmp_path / "a.comp.spv"
    source.write_text('#version 450\n#include "size.glsl"\nvoid main() {}\n')
    include.write_text("layout(local_size_x = 2) in;\n")
    assert shaders.stale(tmp_path) == [source]
    shaders.build(source)
    subprocess.run(["spirv-val", "--target-env", "vulkan1.3", output], check=True)
    assert load(output, "compute").local_size == (2, 1, 1)
    include.write_text("layout(local_size_x = 2) in;\n", newline="\r\n")  # as git checks it out on Windows
    assert shaders.stale(tmp_path) == []
    include.write_text("layout(local_size_x = 3) in;\n")
    assert shaders.stale(tmp_path) == [source]
