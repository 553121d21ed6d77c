"""Tables of a run. As a program, rewrites docs/performance.md, its chart and the README's figures from the JSON."""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from .chart import chart
from .rows import GROUPS, ROWS
from .scores import best, best_peer, findings, in_unit, label, measured_rows, number

ROOT = Path(__file__).parents[1]
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- end of headline -->)", re.DOTALL)
HEADLINE_ROWS = ["frame", "frame_python", "dict_draws", "bind_dispatches", "passes", "tile_writes", "latency"]
HEADLINE_ROWS += ["draws", "dispatches", "chains", "levels", "textures", "upload"]
THREADS = "† Pumice spreads large batches and copies over several threads."


def table(lines: list[list[str]]) -> str:
    """Markdown that is also aligned for a terminal."""
    lines = [[" ".join(cell.replace("|", r"\|").split()) for cell in line] for line in lines]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def verdict(value: float | None, unit: str, at_least: float | None = None, at_most: float | None = None) -> list[str]:
    """Two cells: the value, and how it stands against its target."""
    unit = unit if unit in "×%" else f" {unit}"
    shown = "–" if value is None else number(value) + unit
    if not (at_least or at_most):
        return [shown, ""]
    target = f"≥ {number(at_least)}{unit}" if at_least else f"≤ {number(at_most)}{unit}"
    if value is None:
        return [shown, f"{target}: not measured"]
    return [shown, f"{target}: {'met' if (value >= at_least if at_least else value <= at_most) else 'MISSED'}"]


def title(key: str) -> str:
    return ROWS[key].title + " †" * ROWS[key].threads


def times(results: dict) -> str:
    """A table for each group of rows, with each library's best way."""

    def cell(library: str, key: str) -> str:
        if seconds := best(results, library, key):
            return number(in_unit(ROWS[key], seconds))
        return "failed" if any("error" in way for way in findings(results, library, key)) else "–"

    libraries = [name for name, library in results["libraries"].items() if "rows" in library]
    tables = []
    for heading, group in GROUPS.items():
        if keys := [key for key in measured_rows(results) if key in group]:
            lines = [[title(key), ROWS[key].unit, *(cell(name, key) for name in libraries)] for key in keys]
            tables.append(table([[heading, "Unit", *map(label, libraries)], *lines]))
    return "\n\n".join([*tables, THREADS]) if tables else ""


def targets(results: dict) -> str:
    lines = [["Work", "Against", "Pumice's time", "Target"]]
    for key in measured_rows(results):
        for target in ROWS[key].targets:
            other = target.library or best_peer(results, key)
            ours, theirs = best(results, "pumice", key), other and best(results, other, target.row or key)
            against = label(other or "–") + (f" in {target.row}" if target.row else "")
            lines.append([key, against, *verdict(ours and theirs and ours / theirs, "×", at_most=target.times)])
    return table(lines) if lines[1:] else ""


def own_ways(results: dict) -> str:
    """Where Pumice has several ways, the tables above show only the best."""
    lines = [
        [ROWS[key].title, way["way"], f"{number(in_unit(ROWS[key], min(way[ROWS[key].clock])))} {ROWS[key].unit}"]
        for key in measured_rows(results)
        if len(tried := findings(results, "pumice", key)) > 1
        for way in tried
        if ROWS[key].clock in way
    ]
    return table([["Work", "Pumice's ways", "Measured"], *lines]) if lines else ""


def headline(results: dict) -> str:
    def cell(library: str | None, key: str) -> str:
        seconds = library and best(results, library, key)
        return f"{number(in_unit(ROWS[key], seconds))} {ROWS[key].unit}" if seconds else "–"

    lines = [[f"On {results['libraries']['pumice']['device']}", "Pumice", "The fastest other library", "C by hand"]]
    for key in HEADLINE_ROWS:
        if best(results, "pumice", key):
            peer = best_peer(results, key)
            lines.append(
                [title(key), cell("pumice", key), f"{cell(peer, key)} ({peer})" if peer else "–", cell("c", key)]
            )
    return f"{table(lines)}\n\n{THREADS}"


def claims(results: dict, judged: bool) -> str:
    lines = [
        [each["title"], *verdict(each["value"], each["unit"], each["at_least"], each["at_most"])]
        for figures in results["claims"].get("rows", {}).values()
        for each in figures
        if "value" in each
    ]
    columns = 3 if judged else 2
    return table([line[:columns] for line in [["Pumice alone", "Measured", "Target"], *lines]]) if lines else ""


def gaps(results: dict) -> str:
    """What failed or could not be measured."""
    lines = []
    for name, library in [*results["libraries"].items(), ("pumice", results["claims"])]:
        if "unavailable" in library:
            lines.append([label(name), "all", library["unavailable"]])
        reasons = defaultdict(list)
        for key, ways in library.get("rows", {}).items():
            for way in ways:
                if reason := way.get("error") or way.get("unavailable"):
                    reasons[reason].append(f"{key} ({way['way']})" if "way" in way else key)
        lines += [[label(name), ", ".join(keys), reason[:160]] for reason, keys in reasons.items()]
    return table([["Not measured", "Rows", "Reason"], *lines]) if lines else ""


def setting(results: dict) -> str:
    machine = results["machine"]
    started = {label(name): library for name, library in results["libraries"].items() if "device" in library}
    devices = " / ".join(dict.fromkeys(library["device"] for library in started.values()))
    versions = [f"Python {machine['python']}", f"numpy {machine['numpy']}"]
    versions += [f"{name} {library['version']}".removeprefix("C ") for name, library in started.items()]
    return table(
        [
            ["Measured", results["date"]],
            ["GPU", devices + (f", driver {machine['driver']}" if "driver" in machine else "")],
            ["Host", f"{machine['processor']}, {machine['cores']} cores, {machine['system']}"],
            ["Versions", ", ".join(versions)],
            ["Command", f"`{results['command']}`"],
        ]
    )


def ways(name: str, library: dict) -> str:
    """Every way that one library tried, with the best and the first of its runs."""
    lines = [f"{label(name)}: {library.get('device') or library.get('unavailable', 'no device')}"]
    if "wall_seconds" in library:
        lines[0] += f", measured in {library['wall_seconds']:.0f} s"
    for key, tried in library.get("rows", {}).items():
        row = ROWS[key]
        for way in tried:
            if runs := way.get(row.clock):
                fastest, first = (number(in_unit(row, seconds)) for seconds in (min(runs), runs[0]))
                lines.append(f"  {key:16}{fastest:>8} {row.unit:5} first: {first:>7}  {way['way']}")
    return "\n".join(lines)


def text(results: dict, judged: bool = False) -> str:
    """All the tables. `judged` adds how Pumice stands against its targets."""
    parts = [times(results), own_ways(results), targets(results) if judged else "", claims(results, judged)]
    warning = "A tiny run: the figures mean nothing." if results["tiny"] else ""
    return "\n\n".join(filter(None, [*parts, gaps(results), setting(results), warning]))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=ROOT / "benchmarks/results.json")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--readme", type=Path, default=ROOT / "README.md")
    parser.add_argument("--targets", action="store_true", help="only print the tables, with Pumice's targets")
    options = parser.parse_args()
    if not options.json.exists():
        parser.error(f"{options.json} is missing. Make it with: python3 dev.py bench --json {options.json}")
    results = json.loads(options.json.read_text(encoding="utf-8"))
    if options.targets:
        print(text(results, judged=True))
        return
    if results["tiny"]:
        parser.error(f"{options.json} is from a tiny run, whose figures mean nothing")
    picture = options.page.with_suffix(".svg")
    figures = f"![Each library's figure in each row]({picture.name})\n\n{text(results)}\n"
    page, found = FIGURES.subn(lambda _: figures, options.page.read_text(encoding="utf-8"))
    if not found:
        parser.error(f"{options.page} lacks the lines <!-- figures --> and <!-- end of figures -->")
    picture.write_text(chart(results), encoding="utf-8")
    options.page.write_text(page, encoding="utf-8")
    readme = options.readme.read_text(encoding="utf-8")
    options.readme.write_text(HEADLINE.sub(lambda _: f"{headline(results)}\n", readme), encoding="utf-8")


if __name__ == "__main__":
    main()
