"""Tables of a run. As a program, rewrites docs/performance.md, its chart and the README's figures from the JSON."""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from .chart import chart
from .rows import ROWS
from .scores import best, findings, in_unit, label, measured_rows, number, score

ROOT = Path(__file__).parents[1]
FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)
HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*(?=<!-- end of headline -->)", re.DOTALL)
HEADLINE_ROWS = ["draws", "dispatches", "chains", "textures", "upload", "latency"]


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


def times(results: dict) -> str:
    def cell(library: str, key: str) -> str:
        if seconds := best(results, library, key):
            return number(in_unit(ROWS[key], seconds))
        return "failed" if any("error" in way for way in findings(results, library, key)) else "–"

    libraries = [name for name, library in results["libraries"].items() if "rows" in library]
    lines = [
        [ROWS[key].title, ROWS[key].unit, *(cell(name, key) for name in libraries)] for key in measured_rows(results)
    ]
    return table([["Work", "Unit", *map(label, libraries)], *lines])


def targets(results: dict) -> str:
    lines = [["Work", "Best peer", "Pumice's lead", "Target", "Time against C", "Target"]]
    for key in measured_rows(results):
        row, own = ROWS[key], score(results, key)
        peer = f"{own.peer} wins" if own.peer and own.lead < 1 else own.peer or "–"
        lines.append([row.title, peer, *verdict(own.lead, "×", row.lead), *verdict(own.of_c, "×", at_most=row.of_c)])
    return table(lines)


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
        peer = score(results, key).peer
        lines.append(
            [ROWS[key].title, cell("pumice", key), f"{cell(peer, key)} ({peer})", cell("c", ROWS[key].c_row or key)]
        )
    return table(lines)


def claims(results: dict) -> str:
    lines = [["Pumice alone", "Measured", "Target"]]
    for key in measured_rows(results):
        if limit := ROWS[key].seconds:
            seconds = best(results, "pumice", key)
            lines.append([ROWS[key].title, *verdict(seconds and seconds * 1e3, "ms", at_most=limit * 1e3)])
    for figures in results["claims"].get("rows", {}).values():
        lines += [
            [each["title"], *verdict(each["value"], each["unit"], each["at_least"], each["at_most"])]
            for each in figures
            if "value" in each
        ]
    return table(lines) if lines[1:] else ""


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
                lines.append(f"  {key:14}{fastest:>8} {row.unit:5} first: {first:>7}  {way['way']}")
    return "\n".join(lines)


def text(results: dict) -> str:
    compared = [times(results), targets(results), own_ways(results)] if measured_rows(results) else []
    warning = "A tiny run: the figures mean nothing." if results["tiny"] else ""
    return "\n\n".join(filter(None, [*compared, claims(results), gaps(results), setting(results), warning]))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.report", description=__doc__)
    parser.add_argument("json", type=Path, nargs="?", default=ROOT / "benchmarks/results.json")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/performance.md")
    parser.add_argument("--readme", type=Path, default=ROOT / "README.md")
    options = parser.parse_args()
    if not options.json.exists():
        parser.error(f"{options.json} is missing. Make it with: python3 dev.py bench --json {options.json}")
    results = json.loads(options.json.read_text(encoding="utf-8"))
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
