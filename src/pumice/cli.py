"""The `pumice` command."""

import argparse
import io
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import NoReturn

import pumice
from pumice import files, viewer
from pumice.files import batch, writing
from pumice.trace import script
from pumice.viewer import gltf

ROOT_HELP = "a folder that a model's URIs may lead into, beside its own"


def view(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output is None and (reason := viewer.why_no_window()):
        output = _unused_name()
        print(f"Writing a file in place of opening a window: {reason}.")
    if output is not None:
        _check_output(output, writing.SUFFIXES)
        if output.exists() and any(file.exists() and output.samefile(file) for file in arguments.files):
            raise pumice.UsageError(f"{output} is also an input, and would be lost. Give -o another name.")
    with pumice.Device(arguments.adapter, validate=arguments.validate) as gpu:
        if output is None:
            viewer.show(gpu, arguments.files, arguments.size, arguments.root)
        else:
            viewer.render(gpu, arguments.files, arguments.size, arguments.root).save(output)
            print(f"Wrote {output.absolute()} ({arguments.size[0]}×{arguments.size[1]}, on {gpu.adapter.name})")


def info(arguments: argparse.Namespace) -> None:
    for file in arguments.files:
        print(gltf.describe(file, arguments.root) if gltf.is_model(file) else files.describe(file))
    if not arguments.files:
        for adapter in pumice.adapters():
            print(_describe_adapter(adapter))
        with pumice.Device() as gpu:  # with no adapter that will do, this says what to install
            print(f"Pumice {pumice.__version__} uses adapter {gpu.adapter.index}. PUMICE_ADAPTER picks another.")


def convert(arguments: argparse.Namespace) -> None:
    options = {field.name: getattr(arguments, field.name) for field in fields(batch.Recipe)}
    options["format"] = arguments.format and pumice.formats.info(arguments.format)
    recipe = batch.Recipe(**options)
    jobs = _jobs(arguments)
    recipe.writer(jobs[0].output)
    batch.check_inputs_are_safe(jobs)
    failures = 0
    try:
        _show_progress(0, len(jobs))
        for done, (job, outcome) in enumerate(batch.run(jobs, recipe), 1):
            _show_progress(0, 0)
            if isinstance(outcome, str):
                print(f"Wrote {job.output.absolute()} ({outcome})", flush=True)
            elif len(jobs) == 1:
                raise outcome
            else:
                failures += 1
                print(f"pumice: {str(outcome) or f'Out of memory for {job.inputs[0]}.'}", file=sys.stderr)
            _show_progress(done, len(jobs))
    finally:
        _show_progress(0, 0)
    if failures:
        raise pumice.Error(f"{failures} of {len(jobs)} files failed.")


def _jobs(arguments: argparse.Namespace) -> list[batch.Job]:
    inputs, output, stacks = arguments.inputs, arguments.output, arguments.array or arguments.cube
    if output is None:
        if len(inputs) != 2 or arguments.to or stacks:
            arguments.parser.error("one of these is required: OUT after a single IN, or -o")
        inputs, output = inputs[:1], inputs[1]
    elif not stacks and (arguments.to or output.is_dir() or output.suffix.lower() not in writing.SUFFIXES):
        return batch.into_folder(inputs, output, f".{arguments.to or 'ktx2'}")
    _check_output(output, [f".{arguments.to}"] if arguments.to else writing.SUFFIXES)
    if not stacks and (len(inputs) > 1 or inputs[0].is_dir()):
        raise pumice.UsageError(f"{output} is one file. Give -o a folder, or add --array or --cube.")
    return [batch.Job([path for path, _ in batch.find(inputs)], output)]


def _show_progress(done: int, total: int) -> None:
    """Draws a bar on a terminal. With no total, wipes it."""
    if sys.stderr.isatty():
        line = f"Converting [{'#' * (30 * done // total):.<30}] {done}/{total}" if total else ""
        width = min(shutil.get_terminal_size().columns - 1, 60)
        print(line.ljust(width)[:width], end="\r", file=sys.stderr, flush=True)


def trace(arguments: argparse.Namespace) -> None:
    _check_output(arguments.output, (".html", ".json"))
    script.run(arguments.script, arguments.rest, arguments.output)


def _check_output(path: Path, suffixes: Sequence[str]) -> None:
    """Finds a slip before the work and not after it."""
    if path.suffix.lower() not in suffixes:
        raise pumice.UsageError(f"Can't save this as {path}. End its name with {' or '.join(suffixes)}.")
    if not path.parent.is_dir():
        raise pumice.UsageError(f"Can't write {path}: the folder {path.parent} does not exist.")
    if path.is_dir():
        raise pumice.UsageError(f"Can't write {path}: it is a folder.")


def _describe_adapter(adapter: pumice.Adapter) -> str:
    heaps = [
        f"{heap.size / 2**30:.1f} GiB on the {'device' if heap.device_local else 'host'}" for heap in adapter.heaps
    ]
    rows = {
        "kind": adapter.kind,
        "vulkan": ".".join(map(str, adapter.vulkan)),
        "driver": adapter.driver,
        "queues": ", ".join(adapter.queues),
        "memory": ", ".join(heaps),
    }
    return "\n".join([f"{adapter.index}: {adapter.name}", *(f"  {name:<8} {value}" for name, value in rows.items())])


def _unused_name() -> Path:
    path, number = Path("view.png"), 1
    while path.exists():
        number += 1
        path = Path(f"view-{number}.png")
    return path


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([1-9]\d{0,8}) ?[xX×*] ?([1-9]\d{0,8})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 1280x720")
    return int(match[1]), int(match[2])


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pumice", description=pumice.__doc__)
    parser.set_defaults(run=lambda _: parser.print_help())
    parser.add_argument("--version", action="version", version=f"Pumice {pumice.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")

    command = commands.add_parser("view", help="show pictures on cubes, a glTF model, or the inside of a texture")
    command.set_defaults(run=view)
    command.add_argument("files", nargs="*", type=Path, metavar="FILE", help="pictures, one model or one texture")
    command.add_argument("-o", "--output", type=Path, metavar="OUT", help="write a picture and open no window")
    command.add_argument("--size", type=_size, default=(1280, 720), metavar="WxH", help="default: 1280x720")
    command.add_argument("--root", type=Path, metavar="FOLDER", help=ROOT_HELP)
    command.add_argument("--adapter", metavar="NAME", help="a number or part of a name from `pumice info`")
    command.add_argument("--validate", action="store_true", help="run under the Khronos validation layer")

    command = commands.add_parser("info", help="list the adapters, or describe files")
    command.set_defaults(run=info)
    command.add_argument("files", nargs="*", type=Path, metavar="FILE", help="pictures, textures or models")
    command.add_argument("--root", type=Path, metavar="FOLDER", help=ROOT_HELP)

    command = commands.add_parser(
        "convert",
        help="make KTX2 or DDS textures, with mips and compression, or pictures",
        usage="%(prog)s IN OUT [OPTION ...]\n       %(prog)s IN ... -o FOLDER [--to KIND] [OPTION ...]",
    )
    command.set_defaults(run=convert, parser=command)
    add = command.add_argument
    add("inputs", nargs="+", type=Path, metavar="IN", help="files, and folders to search")
    add("-o", "--output", type=Path, metavar="FOLDER", help="made if need be; with --array or --cube, a file")
    add("--to", type=str.lower, choices=writing.CONTAINERS, metavar="KIND", help="%(choices)s; default: ktx2")
    add("--format", metavar="F", help="a Vulkan format, such as bc7_srgb_block or r16g16b16a16_sfloat")
    add("--mips", action="store_true", help="add the full mip chain")
    add("--size", type=_size, metavar="WxH", help="resize, in linear light")
    add("--linear", action="store_true", help="IN holds data, such as roughness, and not sRGB colour")
    add("--normals", action="store_true", help="IN is a normal map: keep unit length in every mip")
    add("--alpha", type=float, metavar="CUTOFF", help="keep the coverage of an alpha test in every mip")
    add("--array", action="store_true", help="make the inputs the layers of one texture")
    add("--cube", action="store_true", help="make the inputs the faces of a cube: +x, -x, +y, -y, +z, -z")
    add("--channels", metavar="NAME", help="a layer or channel of an EXR")
    add("--quality", type=int, metavar="1-100", help="of JPEG and WebP, or the effort of BC6H, BC7 and ASTC")
    add("--zstd", type=int, metavar="LEVEL", help=f"for KTX2: up to 22, or 0 for none; default: {batch.DEFAULT_ZSTD}")

    command = commands.add_parser(
        "trace",
        help="run a script, and save its commands and barriers as a page",
        usage="%(prog)s [-o OUT] SCRIPT [ARG ...] [-o OUT] [-- ARG ...]",
        epilog="The script gets every argument after it but -o. What follows -- is the script's alone.",
    )
    command.set_defaults(run=trace)
    command.add_argument("script", type=Path, metavar="SCRIPT")
    command.add_argument("-o", dest="output", type=Path, default="trace.html", metavar="OUT", help=".html or .json")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    ours, rest = script.split(sys.argv[1:] if argv is None else argv)
    parser = _parser()
    arguments, later = parser.parse_known_args(ours, argparse.Namespace(rest=rest))
    if later and (arguments.run is not convert or any(word.startswith("-") for word in later)):
        parser.error(f"unrecognized arguments: {' '.join(later)}")
    if later:  # argparse ends a list of files at the first option
        arguments.inputs += map(Path, later)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal can't show is no reason to fail
    try:
        arguments.run(arguments)
    except (pumice.Error, OSError, MemoryError) as error:
        print(f"pumice: {str(error) or 'Out of memory.'}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
