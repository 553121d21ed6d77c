"""The `pumice` command."""

import argparse
import io
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pumice
from pumice import files, viewer
from pumice.trace import script
from pumice.viewer import gltf

SAVED = (".png", ".jpg", ".jpeg", ".exr", ".ktx2")
ROOT_HELP = "a folder that a model's URIs may lead into, beside its own"


def view(arguments: argparse.Namespace) -> None:
    output = arguments.output
    if output is None and (reason := viewer.why_no_window()):
        output = _unused_name()
        print(f"Writing a file in place of opening a window: {reason}.")
    if output is not None:
        _check_output(output, SAVED)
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
    output = arguments.output
    _check_output(output, (".ktx2",) if arguments.mips else SAVED)
    format = arguments.format and pumice.formats.info(arguments.format)
    texture = files.read(arguments.input, srgb=False if arguments.linear else None)
    keeps_all = output.suffix.lower() == ".ktx2"
    if not keeps_all and (count := texture.layers * texture.size[2]) > 1:
        raise pumice.UsageError(f"{arguments.input} has {count} layers or slices. Only a .ktx2 file can hold them.")
    mips = arguments.mips or (keeps_all and arguments.size and len(texture.levels) > 1)
    if arguments.size:
        texture = files.resize(texture, *arguments.size)
    if mips:
        texture = files.with_mips(texture)
    if format:
        texture = files.convert(texture, format)
    files.write(output, texture)
    details = f", {texture.format}, mips: {len(texture.levels)}" if keeps_all else ""
    print(f"Wrote {output.absolute()} ({'×'.join(map(str, texture.size[: texture.dimensions]))}{details})")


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

    command = commands.add_parser("convert", help="save a picture or texture as KTX2, PNG, JPEG or EXR")
    command.set_defaults(run=convert)
    command.add_argument("input", type=Path, metavar="IN")
    command.add_argument("output", type=Path, metavar="OUT")
    command.add_argument("--mips", action="store_true", help="add the full mip chain; OUT must be .ktx2")
    command.add_argument("--format", metavar="F", help="an uncompressed Vulkan format, such as r16g16b16a16_sfloat")
    command.add_argument("--size", type=_size, metavar="WxH", help="resize, in linear light")
    command.add_argument("--linear", action="store_true", help="IN holds data, such as normals, and not sRGB colour")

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
    arguments = _parser().parse_args(ours, argparse.Namespace(rest=rest))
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
