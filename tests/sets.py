"""Labelled folders of invented text."""

import numpy as np
from PIL import Image, ImageFont
from skimage import data

from gpudetect.training.synthetic.fonts import EM, Fonts
from gpudetect.training.synthetic.painting import paint_text
from gpudetect.training.truth import Truth

FONT = ImageFont.load_default(EM)


def labelled(folder, count, seed):
    """Invented words on photographs, with ICDAR labels."""
    folder.mkdir()
    rng, grounds = np.random.default_rng(seed), [data.coffee(), data.chelsea(), data.astronaut()]
    for index in range(count):
        pixels = grounds[index % len(grounds)].copy()
        truth = paint_text(rng, pixels, Truth.blank(), Fonts([[FONT]], []), 12)[0]
        Image.fromarray(pixels).save(folder / f"img_{index}.jpg", quality=92)
        rows = [[*quad.ravel().round(1), f"w{index}x{n}"] for n, quad in enumerate(truth.quads)]
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        (folder / f"gt_img_{index}.txt").write_text(text)
    return folder
