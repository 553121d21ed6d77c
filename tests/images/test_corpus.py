"""Public files, sampled on the GPU. They need `--corpus=FOLDER`."""

import numpy as np
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

from files.test_corpus import entries
from pumice import files
from pumice.files.texels import linear_to_srgb
from pumice.formats import info
from support.mips import as_stored, each_mip
from support.sampling import fetched


def test_every_file_has_its_shape_and_matches_its_reference(gpu, corpus):
    for path, fact in entries(corpus, "reference_png"):
        image = gpu.load(path, srgb=False)
        size = (fact["width"], fact["height"], fact["depth"])
        if fact["container"] == "jpg":
            size = (*ImageOps.exif_transpose(Image.open(path)).size, 1)
        mips = max(size).bit_length() if fact.get("header", {}).get("levelCount") == 0 else fact["mips"]
        assert ((*image.size, 1, 1)[:3], image.mips, image.layers) == (size, mips, fact["layers"] * fact["faces"]), path
        assert image.kind.startswith("cube") == (fact["faces"] == 6), path

        seen = fetched(gpu, image.view(layer=0))[0]
        seen = seen / 2 + 0.5 if info(image.format).numeric == "snorm" else seen
        channels = len(info(image.format).components) if image.swizzle == "rgba" else 4
        reference = np.asarray(Image.open(corpus / fact["reference_png"]).convert("RGBA"))
        errors = abs(np.clip(seen, 0, 1) * 255 - reference)[..., :channels]
        # GPUs may interpolate BC1 to BC5 coarsely, and Basis is transcoded to whichever lossy format the device has.
        most, mean = (
            (64, 1.5) if fact["format"].startswith("BASIS") else (9, 2) if info(image.format).compression else (2, 1)
        )
        assert errors.max() <= most, path
        assert errors.mean() <= mean, path


def test_every_file_gets_mips_that_keep_its_mean(gpu, corpus):
    for path, _ in entries(corpus):
        given, image = len(files.read(path).levels), gpu.load(path, mips=True)
        assert image.mips == max(image.size).bit_length(), path
        if image.mips > given:
            facts, levels = info(image.format), each_mip(image)[given - 1 :]
            values = [np.nan_to_num(files.to_float(as_stored(mip), facts), nan=np.inf, posinf=np.inf) for mip in levels]
            means = np.array([level.mean((0, 1, 2), float) for level in values])
            if facts.numeric == "srgb":
                means[:, :3] = linear_to_srgb(means[:, :3])
            code = 1.001 / ((1 << min(facts.components[-1][1], 8)) - 1)
            assert_allclose(means[1:], means[:-1], 1 / 32 * (facts.numeric == "ufloat"), code, err_msg=str(path))
