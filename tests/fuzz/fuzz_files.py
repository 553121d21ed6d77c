"""Fuzzes the DDS, KTX2 or picture readers, and the decoders behind them, with atheris (`pip install atheris`).

    python tests/fuzz/fuzz_files.py dds|ktx2|picture WORK_FOLDER [FOLDERS OF REAL FILES] [libFuzzer's options]

It runs for ten minutes in 2 GiB. Whatever crashes, hangs, warns or raises a foreign error is saved in WORK_FOLDER.
"""

import sys
import warnings
from pathlib import Path

import atheris
import numpy  # noqa: F401  imported first, so that it is not instrumented

sys.path.insert(0, str(Path(__file__).parents[1]))
with atheris.instrument_imports(include=["pumice.files"]):
    from files import builders
    from pumice.files import pictures

    for kind in pictures.KINDS:
        pictures.codec(kind)


def main(kind, folder, *options):
    inputs = Path(folder, kind)
    inputs.mkdir(parents=True, exist_ok=True)
    samples = list(getattr(builders, f"{kind}_samples")())
    for index, sample in enumerate(samples):
        (inputs / f"sample-{index}").write_bytes(sample)
    signature = samples[0][: {"dds": 4, "ktx2": 12, "picture": 0}[kind]]
    warnings.simplefilter("error", RuntimeWarning)
    warnings.filterwarnings("ignore", "Image size")  # Pillow's, for a large picture that is within its limit
    limits = ["-max_total_time=600", "-rss_limit_mb=2048", "-timeout=30", "-max_len=4096"]
    arguments = [sys.argv[0], *limits, "-print_final_stats=1", f"-artifact_prefix={folder}/", str(inputs), *options]
    atheris.Setup(arguments, lambda data: builders.exercise(signature + data[len(signature) :]))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
