"""Drives the windows on the `display` fixture.

Run as a program, it runs the script that it is given on a validating device. As each frame begins, it answers any
line of its input with the value of that expression among the script's variables.
"""

import contextlib
import functools
import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import ImageGrab


def xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], check=True, capture_output=True, text=True).stdout.strip()


def screenshot():
    return np.asarray(ImageGrab.grab()).astype(int)


class App:
    def __init__(self, process, errors, title):
        self.process, self.errors = process, errors
        self.ask("0")
        self.window = xdotool("search", "--sync", "--onlyvisible", "--name", title)
        xdotool("windowmove", self.window, 0, 0, "windowfocus", self.window)

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        answer = select.select([self.process.stdout], [], [], 60)[0] and self.process.stdout.readline()
        assert answer, self.complaints()
        return json.loads(answer)

    def complaints(self):
        return Path(self.errors.name).read_text()

    def ends_cleanly(self):
        assert (self.process.wait(60), self.complaints()) == (0, "")


@contextlib.contextmanager
def running(script, title, *arguments):
    command = [sys.executable, "-P", __file__, script, *arguments]
    xdotool("mousemove", 479, 359)
    with (
        tempfile.NamedTemporaryFile() as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            yield App(process, errors, title)
        finally:
            process.kill()
            xdotool("mouseup", 1, "mouseup", 3, "keyup", "w")


def main(script):
    import pumice

    def begin(frame, *arguments):
        plain(frame, *arguments)
        if select.select([sys.stdin], [], [], 0.005)[0] and (line := sys.stdin.readline()):
            print(json.dumps(eval(line, names), default=lambda value: np.asarray(value).tolist()), flush=True)

    names, plain = {"__name__": "__main__"}, pumice.Frame.__init__
    pumice.Frame.__init__ = begin
    pumice.Device.__init__ = functools.partialmethod(pumice.Device.__init__, validate=True)
    sys.path.insert(0, str(Path(script).parent))
    exec(compile(Path(script).read_text(encoding="utf-8"), script, "exec"), names)


if __name__ == "__main__":
    main(sys.argv.pop(1))
