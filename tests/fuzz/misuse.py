"""Runs the state machine of tests/hardening for long, with the compiled modules under AddressSanitizer.

    python3 dev.py run python tests/fuzz/misuse.py FOLDER [--calls 1000000] [--seed 1]

It needs Linux, GCC and the test packages. The sources are copied to FOLDER and built there, and a second run rebuilds
only what has changed. The calls are shared between lavapipe and the simulated discrete GPU, under validation.
"""

import argparse
import contextlib
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SANITIZE = "-fsanitize=address -fno-omit-frame-pointer"


def build(folder):
    """The environment in which Python imports the sanitized copy."""
    for part in ("src", "codegen", "typings", "tests"):
        built = shutil.ignore_patterns("*.so", "__pycache__")
        shutil.copytree(ROOT / part, folder / part, ignore=built, dirs_exist_ok=True)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy2(ROOT / name, folder)
    (folder / "setup.py").write_text((ROOT / "setup.py").read_text().replace('"-O2", "-g0"', '"-O0", "-g1"'))
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": SANITIZE, "LDFLAGS": SANITIZE}, check=True)
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return os.environ | {
        "LD_PRELOAD": f"{runtime} {sys.prefix}/lib/libstdc++.so.6",  # it must find C++'s `throw` as it starts
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=8",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": os.pathsep.join([str(folder / "src"), str(folder / "tests")]),
    }


def run(calls, first_seed):
    import pumice
    from hardening.machine import misuse
    from hardening.world import World
    from support import discrete

    del os.environ["LD_PRELOAD"]  # the compilers need no checking
    discrete.install()
    worlds, start = [World(adapter) for adapter in ("llvmpipe", discrete.ADAPTER)], time.monotonic()
    print(f"Testing {pumice.__file__}")
    for seed, world in zip(itertools.count(first_seed), itertools.cycle(worlds)):
        misuse(world, seed, 20)
        refused, accepted = (sum(n[column] for world in worlds for n in world.tally.values()) for column in (0, 1))
        print(f"seed {seed}: {refused + accepted:,} calls, {refused:,} refused, {time.monotonic() - start:.0f} s")
        if refused + accepted >= calls:
            return


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if "libasan" not in os.environ.get("LD_PRELOAD", ""):
        os.execve(sys.executable, [sys.executable, "-u", *sys.argv], build(arguments.folder))
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["PUMICE_CACHE"] = scratch
        run(arguments.calls, arguments.seed)


if __name__ == "__main__":
    main()
