"""Drives the windows on the `display` fixture.

Run as a program, it runs the script that it is given on a validating device. As each frame begins, it answers any
line of its input with the value of that expression among the script's variables.
"""

import contextlib
import functools
import io
import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
from PIL import ImageGrab


def xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], check=True, capture_output=True, text=True).stdout.strip()


def screenshot():
    return np.asarray(ImageGrab.grab()).astype(int)


def reader(pipe):
    """Gives `read(seconds)`: the pipe's next line, or nothing by then. On Windows, `select` takes only sockets."""
    lines = queue.SimpleQueue()

    def pump():
        with io.FileIO(os.dup(pipe.fileno())) as file:  # a buffer's lock would keep Python from exiting
            for line in file:
                lines.put(line)
        lines.put(b"")

    def read(seconds):
        with contextlib.suppress(queue.Empty):
            return lines.get(timeout=seconds)

    threading.Thread(target=pump, daemon=True).start()
    return read


class App:
    def __init__(self, process, errors, title):
        self.process, self.errors, self.read = process, errors, reader(process.stdout)
        self.ask("0")
        self.window = xdotool("search", "--sync", "--onlyvisible", "--name", title)
        xdotool("windowmove", self.window, 0, 0, "windowfocus", self.window)

    def ask(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        answer = self.read(60)
        assert answer, self.complaints()
        return json.loads(answer)

    def complaints(self):
        self.errors.seek(0)
        return self.errors.read()

    def ends_cleanly(self):
        ending = self.process.wait(60), self.complaints()
        assert ending == (0, ""), ending


@contextlib.contextmanager
def running(script, title, *arguments):
    command = [sys.executable, "-P", __file__, script, *arguments]
    xdotool("mousemove", 479, 359)
    with (
        tempfile.TemporaryFile("a+") as errors,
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
        if line := read(0.005):
            print(json.dumps(eval(line, names), default=lambda value: np.asarray(value).tolist()), flush=True)

    read = reader(sys.stdin)
    names, plain = {"__name__": "__main__"}, pumice.Frame.__init__
    pumice.Frame.__init__ = begin
    pumice.Device.__init__ = functools.partialmethod(pumice.Device.__init__, validate=True)
    sys.path.insert(0, str(Path(script).parent))
    exec(compile(Path(script).read_text(encoding="utf-8"), script, "exec"), names)


if __name__ == "__main__":
    main(sys.argv.pop(1))
