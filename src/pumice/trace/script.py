"""`pumice trace`: runs a script as Python would, and saves a trace of every device that it makes."""

from __future__ import annotations

import atexit
import os
import runpy
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from pumice.errors import Error, UsageError
from pumice.trace.tracing import Trace


def split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """A command line as Pumice's words and the script's, which argparse can't keep apart and in order."""
    if list(words[:1]) != ["trace"]:
        return list(words), []
    ours = ["trace"]
    theirs: list[str] = []
    named = False  # whether the script's name has gone by
    remaining = iter(words[1:])
    for word in remaining:
        if word == "-o":
            ours += [word, *islice(remaining, 1)]
        elif not named:
            ours.append(word)
            named = not word.startswith("-")
        else:
            theirs += remaining if word == "--" else [word]
    return ours, theirs


def run(script: Path, arguments: Sequence[str], output: Path) -> None:
    if not script.is_file():
        raise UsageError(f"There is no script at {script}.")
    if output.exists() and output.samefile(script):
        raise UsageError(f"{output} is the script, and would be lost. Give -o another name.")
    trace = Trace(name=script.name).__enter__()
    # A script is over only after its threads and its own exit handlers, however its last line ends.
    ended: list[object] = []  # holds its globals until then, as Python does
    atexit.register(_finish, trace, output.absolute(), os.getpid(), ended)
    path = str(script.absolute())
    sys.argv = [path, *arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        ended.append(runpy.run_path(path, run_name="__main__"))
    except BaseException as error:
        ended.append(error)
        if not isinstance(error, Exception):
            raise
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


def _finish(trace: Trace, output: Path, process: int, _ended: list[object]) -> None:
    if os.getpid() != process:
        return
    try:
        try:
            trace.close()
        finally:
            trace.save(output)
    except Error as error:
        sys.stdout.flush()
        print(f"pumice: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # an exit handler has no other way to set the status
    print(f"Wrote {output} ({trace._report.summary})", file=sys.stderr)
