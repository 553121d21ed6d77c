"""The chart in the docs: a small panel of bars for each row, on its own linear scale."""

from html import escape

from .rows import LIBRARIES, ROWS
from .scores import best, in_unit, label, measured_rows, number

COLUMNS, WIDTH, HEIGHT, MARGIN = 3, 300, 198, 20
NAMES, BAR, LINE = 66, 165, 18  # the widths of the names and of the longest bar, and the height of a line
STYLE = """
text { font: 12px system-ui, sans-serif; fill: #444 }
.title, text.pumice { font-weight: 600; fill: #111 }
.note { font-size: 11px; fill: #777 }
rect { fill: #a9b1bb } rect.pumice { fill: #e2571e } rect.c { fill: #444c56 } rect.paper { fill: #fff }
"""


def text(x: float, y: float, kind: str, content: str) -> str:
    return f'<text x="{x:.0f}" y="{y}" class="{kind}">{escape(content)}</text>'


def panel(results: dict, key: str) -> list[str]:
    row = ROWS[key]
    values = {name: in_unit(row, seconds) for name in LIBRARIES if (seconds := best(results, name, key))}
    note = "longer is better; C is a memcpy alone" if row.unit == "GB/s" else "shorter is better"
    parts = [text(0, 12, "title", row.title), text(0, 27, "note", f"{row.unit}, {note}")]
    for line, (name, value) in enumerate(values.items()):
        y, length = 35 + line * LINE, max(1, BAR * value / max(values.values()))
        parts += [
            text(0, y + 11, name, label(name)),
            f'<rect x="{NAMES}" y="{y}" width="{length:.1f}" height="{LINE - 4}" class="{name}"/>',
            text(NAMES + length + 5, y + 11, name, number(value)),
        ]
    return parts


def chart(results: dict) -> str:
    keys = measured_rows(results)
    width, height = COLUMNS * WIDTH + MARGIN, -(-len(keys) // COLUMNS) * HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">',
        f"<style>{STYLE}</style>",
        f'<rect width="{width}" height="{height}" class="paper"/>',
    ]
    for index, key in enumerate(keys):
        x, y = MARGIN + index % COLUMNS * WIDTH, MARGIN + index // COLUMNS * HEIGHT
        parts += [f'<g transform="translate({x} {y})">', *panel(results, key), "</g>"]
    device = next((library["device"] for library in results["libraries"].values() if "device" in library), "")
    parts.append(text(MARGIN, height - 12, "note", f"{device}, {results['machine']['processor']}"))
    return "\n".join([*parts, "</svg>\n"])
