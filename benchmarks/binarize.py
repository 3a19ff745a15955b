"""Binarization with default settings: pixel F on DIBCO 2009 and on synthetic pages, and time."""

from __future__ import annotations

import numpy as np

from benchmarks.common import machine, milliseconds, parser, print_table
from benchmarks.pages import degraded_page
from gpudetect import binarize
from gpudetect.io import load_frame

METHODS = {
    "tmms": binarize.tmms,
    "sauvola": binarize.sauvola,
    "niblack": lambda page: binarize.niblack(page) < 0,
}


def pixel_f(found: np.ndarray, ink: np.ndarray) -> float:
    """The harmonic mean of precision and recall, in percent."""
    return 200 * (found & ink).sum() / (found.sum() + ink.sum())


def main() -> None:
    """Print the tables."""
    folder = parser(__doc__).parse_args().data / "dev/dibco2009"
    print(machine())
    real = {}
    for truth in sorted(folder.glob("*_gt.png")):
        name, ink = (
            truth.stem.removesuffix("_gt"),
            np.atleast_3d(load_frame(truth).pixels)[:, :, 0] < 128,
        )
        real[name] = load_frame(folder / f"{name}.png").pixels, ink
    sets = {name: [page] for name, page in real.items()}
    sets["DIBCO 2009, mean"] = list(real.values())
    sets["40 synthetic pages"] = [degraded_page(seed) for seed in range(40)]
    rows = [
        [
            name,
            *(f"{np.mean([pixel_f(f(p), ink) for p, ink in pages]):.1f}" for f in METHODS.values()),
        ]
        for name, pages in sets.items()
    ]
    large = np.tile(degraded_page(0)[0], (7, 3))
    rows.append(
        [
            f"ms for {large.size / 1e6:.1f} megapixels",
            *(f"{milliseconds(f, [large]):.0f}" for f in METHODS.values()),
        ]
    )
    print_table("Pixel F", ["Pages", *METHODS], rows)
    windows = 11, 101, 1001
    times = [milliseconds(lambda w: binarize.niblack(large, window=w), [w]) for w in windows]
    print_table(
        "Niblack by window", ["Window", *map(str, windows)], [["ms", *(f"{t:.0f}" for t in times)]]
    )


if __name__ == "__main__":
    main()
