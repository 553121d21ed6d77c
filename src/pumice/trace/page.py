"""A trace as JSON, and as one page that holds that JSON and all that shows it.

Records refer to each other by their index. A range is [first, last + 1].
"""

from __future__ import annotations

import base64
import hashlib
import html
import json
import linecache
import os
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pumice.errors import UsageError
from pumice.files.storage import write_bytes
from pumice.trace.records import Barrier, Command, Range, Report, Use, Wait

SUFFIXES = (".html", ".htm", ".json")


def save(report: Report, path: str | os.PathLike[str]) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise UsageError(f"Can't tell how to save a trace as {path}. End its name with .html or .json.")
    write_bytes(path, (as_json(report) if suffix == ".json" else as_page(report)).encode())


def as_json(report: Report) -> str:
    sources: dict[str, dict[int, str]] = defaultdict(dict)
    for file, line in {(command.file, command.line): None for command in report.commands}:
        if file and line:
            sources[file][line] = linecache.getline(file, line).strip()[:300]
    data = {
        "version": 1,
        "name": report.name,
        "devices": report.devices,
        "resources": [asdict(resource) for resource in report.resources],
        "submits": [_fields(submit, "device queue value barrier_calls") for submit in report.submits],
        "levels": [_fields(level, "submit seconds") for level in report.levels],
        "commands": [_command(command) for command in report.commands],
        "barriers": [_barrier(barrier) for barrier in report.barriers],
        "waits": [_wait(wait) for wait in report.waits],
        "sources": sources,
    }
    return json.dumps(data, separators=(",", ":"), default=_plain)


def as_page(report: Report) -> str:
    page, style, script = (
        Path(__file__).with_name(f"page.{suffix}").read_text(encoding="utf-8") for suffix in ("html", "css", "js")
    )
    # With no "<" in it, no name can end the element. The policy lets only our own script run, and nothing load.
    data = as_json(report).replace("<", "\\u003c")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return page.format(style=style, script=script, data=data, digest=digest)


def framed(report: Report) -> str:
    """The page as an element of a notebook."""
    style = f"width:100%;height:{min(720, 360 + 26 * len(report.resources))}px;border:1px solid #8884;border-radius:6px"
    source = html.escape(as_page(report))
    return f'<iframe title="Trace" sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def _fields(record: object, names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names.split()}


def _command(command: Command) -> dict[str, Any]:
    return _fields(command, "name file line list queue level uses")


def _barrier(barrier: Barrier) -> dict[str, Any]:
    return _fields(
        barrier,
        "resource lane range hazard src_stage src_access dst_stage dst_access old_layout new_layout "
        "src_queue dst_queue level before after all_before all_after why",
    )


def _wait(wait: Wait) -> dict[str, Any]:
    return _fields(wait, "queue on value level resource before after")


def _plain(value: Any) -> Any:
    match value:
        case Command():
            return value.index
        case Use():
            return _fields(value, "lane range state stage access layout")
        case Range():
            return {name: part for name, part in _fields(value, "text bytes aspect mips layers").items() if part}
        case range():
            return [value.start, value.stop]
    return sorted(value)
