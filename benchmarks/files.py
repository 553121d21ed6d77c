"""Times `pumice.files` beside Pillow and OpenCV: `python -m benchmarks.files [WORD ...]`.

Each figure is the best wall-clock time of its runs in a second, with every library free to use all cores. Words pick
the rows whose names have them all. The picture is noise of every scale, which compresses as a photograph does.
"""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from pumice import files

Work = Callable[[], object]
Row = tuple[str, dict[str, Work]]

PEAK_MEMORY = """
import re, sys
from pumice.cli import main
main(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def photograph(side: int) -> np.ndarray:
    """Opaque RGBA."""
    chance, total = np.random.default_rng(0), np.zeros((2, 2, 3), np.float32)
    for level in range(2, side.bit_length()):
        total = cv2.resize(total, (1 << level, 1 << level), interpolation=cv2.INTER_CUBIC)
        total += chance.standard_normal(total.shape, np.float32) * 100 / 1.6**level
    return np.dstack([np.clip(total + 128, 0, 255).astype(np.uint8), np.full((side, side), 255, np.uint8)])


def best_time(work: Work) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def resampling(pixels: np.ndarray) -> Iterator[Row]:
    """The peers work on the stored codes. Only Pumice works in linear light."""
    side = len(pixels)
    texture = files.Texture("r8g8b8a8_srgb", (side, side, 1), levels=[pixels[None]])
    rgba = Image.fromarray(pixels)
    rgb, small = rgba.convert("RGB"), (side * 3 // 8,) * 2

    def chain(picture: object, halve: Callable) -> Work:
        return lambda: list(
            itertools.accumulate(range(side.bit_length() - 1), lambda mip, _: halve(mip), initial=picture)
        )

    yield (
        f"mips {side}²",
        {
            "Pumice": lambda: files.with_mips(texture),
            "Pillow": chain(rgba, lambda mip: mip.reduce(2)),
            "Pillow, no alpha": chain(rgb, lambda mip: mip.reduce(2)),
            "OpenCV": chain(pixels, lambda mip: cv2.resize(mip, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)),
        },
    )
    yield (
        f"resize {side}² to {small[0]}²",
        {
            "Pumice": lambda: files.resize(texture, *small),
            "Pillow": lambda: rgba.resize(small, Image.BICUBIC),
            "Pillow, no alpha": lambda: rgb.resize(small, Image.BICUBIC),
            "OpenCV": lambda: cv2.resize(pixels, small, interpolation=cv2.INTER_AREA),  # its cubic would alias
        },
    )


def storage(pixels: np.ndarray, folder: Path, suffix: str) -> Iterator[Row]:
    """JPEG is at quality 95 with full chroma in each library, and PNG at each one's quick setting."""
    side, jpeg = len(pixels), suffix == "jpg"
    texture = files.Texture("r8g8b8a8_srgb", (side, side, 1), levels=[pixels[None]])
    picture = Image.fromarray(pixels).convert("RGB" if jpeg else "RGBA")
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGBA2BGR if jpeg else cv2.COLOR_RGBA2BGRA)
    pillow = {"quality": 95, "subsampling": 0} if jpeg else {"compress_level": 1}
    opencv = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444] if jpeg else []
    savers = {
        "Pumice": lambda path: files.write(path, texture),
        "Pillow": lambda path: picture.save(path, **pillow),
        "OpenCV": lambda path: cv2.imwrite(path, bgr, opencv),
    }
    paths = {name: str(folder / f"{name}.{suffix}") for name in savers}
    for name, save in savers.items():
        save(paths[name])
    sizes = " : ".join(f"{Path(path).stat().st_size:,}" for path in paths.values())

    def anew(name: str) -> None:
        Path(paths[name]).unlink()
        savers[name](paths[name])

    yield f"save {suffix} {side}² ({sizes} bytes)", {name: lambda name=name: anew(name) for name in savers}
    yield f"replace {suffix} {side}²", {name: lambda name=name: savers[name](paths[name]) for name in savers}
    path = paths["OpenCV"]
    yield (
        f"load {suffix} {side}²",
        {
            "Pumice": lambda: files.read(path),
            "Pillow": lambda: np.asarray(Image.open(path)),
            "OpenCV": lambda: cv2.imread(path, cv2.IMREAD_UNCHANGED),
        },
    )


def convert_memory(pixels: np.ndarray, folder: Path, *options: str) -> str:
    cv2.imwrite(str(folder / "in.png"), pixels[..., :3])
    command = [sys.executable, "-c", PEAK_MEMORY, "convert", folder / "in.png", folder / "out.ktx2", *options]
    start = time.perf_counter()
    kibibytes = int(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
    return f"{kibibytes * 1024 / 1e6:.0f} MB at peak, {time.perf_counter() - start:.2f} s"


def main(words: list[str]) -> None:
    def wanted(name: str) -> bool:
        return all(word in name for word in words)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for pixels in map(photograph, (64, 1024, 4096)):
            for name, works in itertools.chain(
                resampling(pixels), *(storage(pixels, folder, kind) for kind in ("png", "jpg"))
            ):
                if wanted(name):
                    times = [f"{library} {best_time(work) * 1e3:.3g} ms" for library, work in works.items()]
                    print(f"{name}: {'; '.join(times)}", flush=True)
        for options in ("--mips", "--mips --format bc1_rgb_srgb_block", "--mips --format bc7_srgb_block"):
            if wanted(name := f"convert 4096² {options}") and sys.platform == "linux":
                print(f"{name}: {convert_memory(pixels, folder, *options.split())}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
