"""`pumice trace`, however the script ends."""

import json

import pytest

from pumice.cli import main
from pumice.trace.script import split

COMMAND = "import sys; from pumice.cli import main; sys.exit(main())"
START = "import sys, pumice\ngpu = pumice.Device()\nit = gpu.buffer(b'1234', name='it')\n"


@pytest.fixture
def traced(run_script, tmp_path):
    def run(source, *arguments, status=0):
        (tmp_path / "app.py").write_text(source)
        done = run_script(COMMAND, "trace", "app.py", *arguments, "-o", "out.json", status=status)
        data = json.loads((tmp_path / "out.json").read_text())
        return done, [(command["name"], command["line"]) for command in data["commands"]], data

    return run


def test_the_script_runs_as_under_python(traced, tmp_path):
    (tmp_path / "beside.py").write_text("")
    source = """import atexit, beside, os, threading
os.chdir("..")
gpu.close()
other = pumice.Device(name="other").buffer(4)
atexit.register(lambda: other.read())
def late():
    threading.main_thread().join()
    other.write(b"4321")
threading.Thread(target=late).start()
print(__name__, sys.argv[1:])
"""
    done, commands, data = traced(START + source, "--size", "3", "-h")
    assert done.stdout == "__main__ ['--size', '3', '-h']\n"
    assert commands == [("write", 3), ("write", 11), ("read", 8)]
    assert data["devices"][1] == "other" and data["levels"][0]["seconds"] is not None
    assert "out.json (3 commands" in done.stderr


def test_an_early_exit_keeps_its_status(traced):
    assert traced(START + "sys.exit(7)", status=7)[1] == [("write", 3)]


def test_an_exception_shows_the_scripts_own_traceback(traced):
    done, commands, _ = traced(START + "it.write(b'too long')", status=1)
    assert commands == [("write", 3)]
    assert 'app.py", line 4' in done.stderr and "UsageError" in done.stderr and "runpy" not in done.stderr


def test_slips_are_found_before_the_script_runs(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text("raise SystemExit(9)")
    slips = {"none.py": "no script at", "app.py -o x.png": ".html or", "app.py -o a/x.html": "folder"}
    for words, message in slips.items():
        assert main(["trace", *words.split()]) == 1
        assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "ours", "theirs"),
    [
        ("trace a.py x -o f.html --y", "trace a.py -o f.html", "x --y"),
        ("trace -o f.html a.py -- -o mine -- z", "trace -o f.html a.py", "-o mine -- z"),
        ("trace --help", "trace --help", ""),
        ("view a.png -o b.png", "view a.png -o b.png", ""),
    ],
)
def test_arguments_go_to_their_owner(line, ours, theirs):
    assert split(line.split()) == (ours.split(), theirs.split())
