"""Runs the same work on Pumice, on each peer that is installed and in C, and checks every result."""

import argparse
import datetime
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

from . import report
from .rows import CLAIMS, LIBRARIES, ROWS

ROOT = Path(__file__).parents[1]


def launch(name: str, keys: list[str], tiny: bool, timeout: float) -> tuple[list[dict], str | None]:
    """Runs one worker. Gives its findings, and why it died if it did."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "findings")
        path.touch()
        command = [sys.executable, "-m", "benchmarks.worker", path, "tiny" if tiny else "full", str(timeout), name]
        try:
            limit = timeout * (len(keys) + 2)
            ended = subprocess.run([*command, *keys], cwd=ROOT, stderr=subprocess.PIPE, timeout=limit, check=False)
            status, log = ended.returncode, ended.stderr.decode(errors="replace")
        except subprocess.TimeoutExpired:
            status, log = 1, "Timeout (of the whole process)\n"
        findings = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    sys.stderr.write(log)
    causes = re.findall(r"^(?:Timeout \(|Fatal Python error|failed: |[\w.]+Error\b).*", log, re.MULTILINE)
    return findings, (causes or [f"exit status {status}"])[-1] if status else None


def run(name: str, keys: list[str], tiny: bool, timeout: float) -> dict:
    """Measures the rows of one library. A crash or a hang costs one row: a new worker takes the rest."""
    if not (shutil.which("cc") if name == "c" else name == "claims" or find_spec(name)):
        return {"unavailable": "not installed"}
    rows, about, start = {}, {}, perf_counter()
    while left := [key for key in keys if key not in rows]:
        findings, death = launch(name, left, tiny, timeout)
        current = None
        for finding in findings:
            if "row" in finding:
                current = rows[finding["row"]] = []
            elif current is None:
                about = finding
            else:
                current.append(finding)
        if current is None:
            return about | {"rows": rows | {key: [{"error": f"did not start: {death}"}] for key in left}}
        if death:
            current.append({"error": death})
    return about | {"rows": rows, "wall_seconds": perf_counter() - start}


def merge(kept: list[dict], more: list[dict]) -> None:
    """Adds the runs of another process to those of the same way. Its failures are kept too."""
    timed = {finding["way"]: finding for finding in kept if "host" in finding}
    for finding in more:
        if "host" in finding and (earlier := timed.get(finding["way"])):
            for clock in finding.keys() - {"way"}:
                earlier[clock] += finding[clock]
        elif finding not in kept:
            kept.append(finding)


def machine() -> dict:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    facts = {
        "processor": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "numpy": version("numpy"),
    }
    if shutil.which("nvidia-smi"):
        facts["driver"] = subprocess.getoutput("nvidia-smi --id=0 --query-gpu=driver_version --format=csv,noheader")
    return facts


def command(parser: argparse.ArgumentParser, options: argparse.Namespace) -> str:
    """The command line, with only the options that choose the work."""
    words = [parser.prog, *["--tiny"] * options.tiny]
    for name in "libraries", "rows":
        if getattr(options, name) != parser.get_default(name):
            words += [f"--{name}", *getattr(options, name)]
    return " ".join(words)


def main() -> None:
    parser = argparse.ArgumentParser("python3 dev.py bench", description=__doc__)
    keys = [*ROWS, *CLAIMS]
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--rows", nargs="+", choices=keys, default=keys, metavar="ROW", help=", ".join(keys))
    parser.add_argument("--tiny", action="store_true", help="check that everything runs; the figures mean nothing")
    parser.add_argument("--json", type=Path, metavar="PATH", help="save the first and the fastest runs of every way")
    parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="for one row of one library")
    options = parser.parse_args()

    asked = set(options.rows)
    for row in map(ROWS.get, asked & ROWS.keys()):
        asked |= {row.peers_row, *(target.row for target in row.targets)}
    rows, claims = [key for key in ROWS if key in asked], [key for key in CLAIMS if key in options.rows]
    results = {
        "date": datetime.date.today().isoformat(),
        "command": command(parser, options),
        "tiny": options.tiny,
        "machine": machine(),
        "libraries": {},
        "claims": {},
    }

    def save() -> None:
        if options.json:
            rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
            options.json.write_text(json.dumps(rounded, ensure_ascii=False) + "\n", encoding="utf-8")

    save()  # an unwritable path fails now, not after the run
    libraries = results["libraries"]
    for name in LIBRARIES:
        if name in options.libraries and rows:
            libraries[name] = run(name, rows, options.tiny, options.timeout)
            print(report.ways(name, libraries[name]), flush=True)
            save()
    for done in range(1, max((ROWS[key].processes for key in rows), default=1)):
        again = [key for key in rows if ROWS[key].processes > done]
        for name, library in libraries.items():
            for key, findings in run(name, again, options.tiny, options.timeout).get("rows", {}).items():
                merge(library["rows"][key], findings)
        save()
    if claims and "pumice" in options.libraries:
        results["claims"] = run("claims", claims, options.tiny, options.timeout)
        save()
    print(f"\n{report.text(results, judged=True)}")


if __name__ == "__main__":
    main()
