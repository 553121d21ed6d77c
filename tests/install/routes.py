"""Installs the last commit into clean virtual environments outside the checkout, and uses it there.

    python3 tests/install/routes.py [--python PYTHON]... [--route sdist|git]...

"sdist" builds an sdist, then a wheel from that, and installs the wheel. Each route compiles Pumice afresh, so pytest
doesn't run this. It needs a Vulkan driver on the system, and neither a shader compiler nor the dev environment.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
WINDOW = "import pumice; pumice.Window(pumice.Device(), (64, 64))"


def check(interpreter, route, folder):
    programs = folder / "env" / ("Scripts" if sys.platform == "win32" else "bin")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PUMICE"))}

    def run(*command, status=0):
        done = subprocess.run(
            command, cwd=folder, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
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
    assert "pip install glfw" in run(programs / "python", "-c", WINDOW, status=1)

    python("-m", "pip", "install", "mypy", "pytest")
    for name in ("user_script.py", "test_signatures.py"):
        (folder / name).write_bytes((HERE / name).read_bytes())
    python("-m", "mypy", "--strict", "user_script.py")
    python("-m", "pytest", "test_signatures.py")
    size = "×".join(map(str, struct.unpack(">II", picture[16:24])))
    print(f"{python('--version').strip()}, {route}: installed, drew {size}, and has its types and docstrings")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", action="append")
    parser.add_argument("--route", action="append", choices=["sdist", "git"])
    options = parser.parse_args()
    for interpreter in options.python or [sys.executable]:
        for route in options.route or ["sdist", "git"]:
            with tempfile.TemporaryDirectory(prefix="pumice-install-") as scratch:
                check(interpreter, route, Path(scratch))
