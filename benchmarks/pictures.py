"""Pictures of every size and density, on which nothing was tuned."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gpudetect.io import load_rgb
from gpudetect.training.synthetic.strings import latin_lines


def assortment(data: Path) -> dict[str, np.ndarray]:
    """By name. The foliage is 1080p, and the page is A4 at 200 dots an inch."""
    panorama = load_rgb(data / "media/panorama/amsterdam.jpg")
    containers = sorted((data / "dev/containers").glob("*.jpg"))
    sign = Image.fromarray(load_rgb(data / "dev/icdar2003/img_1.jpg")).resize((160, 120))
    return {
        "thumbnail": np.asarray(sign),
        "720p": load_rgb(data / "dev/icdar2015/img_1.jpg"),
        "1080p": load_rgb(containers[1]),
        "4K": panorama[900:3060, 3000:6840].copy(),
        "panorama": panorama,
        "dense page": _page(),
        "foliage": np.tile(panorama[1680:1950, 7000:7480], (4, 4, 1)),
    }


def _page() -> np.ndarray:
    page, rng = Image.new("RGB", (1654, 2339), "white"), np.random.default_rng(0)
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(24)
    for top in range(100, 2240, 32):
        draw.text((100, top), " ".join(latin_lines(rng, 20)).lower()[:125], "black", font)
    return np.asarray(page)
