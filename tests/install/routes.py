"""Installs the last commit into clean virtual environments outside the checkout, and uses it there.

    python3 tests/install/routes.py [--python PYTHON]... [--route sdist|git]...

"sdist" builds an sdist, then a wheel from that, and installs the wheel. Each route compiles Pumice afresh, so pytest
doesn't run this. It needs a Vulkan driver on the system, and neither a shader compiler nor the dev environment.
"""

import argparse
import os
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WINDOW = "import pumice; pumice.Window(pumice.Device(), (64, 64))"
SHADERC = "from pumice.shaders import glsl, tools; print(tools.library(glsl.COMPILER))"


def check(interpreter, route, folder):
    programs = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PUMICE"))}

    def run(*command, status=0, **variables):
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment | variables,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert done.returncode == status, f"{' '.join(map(str, command))}\n{done.stdout}"
        return done.stdout

    def python(*arguments):
        return run(programs / "python", *arguments)

    run(interpreter, "-m", "venv", "env")
    if route == "git":
        python("-m", "pip", "install", f"git+{ROOT.as_uri()}")
    else:
        run("git", "clone", "--quiet", ROOT, "clone")
        python("-m", "pip", "install", "build")
        python("-m", "build", "--outdir", "dist", "clone")
        python("-m", "pip", "install", *folder.glob("dist/*.whl"))

    run(programs / "pumice", "view", "-o", "out.png")
    picture = (folder / "out.png").read_bytes()
    assert picture.startswith(b"\x89PNG") and len(picture) > 50_000, "out.png is missing or blank"
    (folder / "photo.jpg").write_bytes((ROOT / "docs/images/demo.jpg").read_bytes())
    for page in "README.md", "docs/tutorial.md":
        blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
        (folder / "page.py").write_text("".join(blocks).replace("validate=True", ""), "utf-8")  # which needs the layer
        run(programs / "python", "page.py", PATH="", PUMICE_CACHE=str(folder / "cache"))
    shaderc = Path(python("-c", SHADERC).strip())
    assert shaderc.is_relative_to(folder.resolve()), f"The package has no compiler, and used {shaderc}"
    assert len(list(shaderc.parent.glob("licenses/*/LICENSE*"))) == 3
    assert "pip install glfw" in run(programs / "python", "-c", WINDOW, status=1)

    python("-m", "pip", "install", "mypy", "pytest")
    for name in ("user_script.py", "test_signatures.py"):
        (folder / name).write_bytes((HERE / name).read_bytes())
    python("-m", "mypy", "--strict", "user_script.py")
    python("-m", "pytest", "test_signatures.py")
    size = "×".join(map(str, struct.unpack(">II", picture[16:24])))
    print(f"{python('--version').strip()}, {route}: installed, drew {size}, ran the tutorial, and has its types")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", action="append")
    parser.add_argument("--route", action="append", choices=["sdist", "git"])
    options = parser.parse_args()
    for interpreter in options.python or [sys.executable]:
        for route in options.route or ["sdist", "git"]:
            with tempfile.TemporaryDirectory(prefix="pumice-install-") as scratch:
                check(interpreter, route, Path(scratch))
