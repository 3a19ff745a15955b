"""Both sides of redaction at its default settings: what stays readable, and how much is masked.

The judge is RapidOCR's recogniser, pointed at each true box with the crop's contrast stretched. A
text counts if it is read before, and leaks if four of its characters in a row are read after.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import get_args

import av
import cv2
import numpy as np
from rapidocr import RapidOCR

from benchmarks.common import parser, print_table
from benchmarks.marked_print import KINDS, marked_page
from gpudetect import Detector, redact, redact_image
from gpudetect.evaluation.datasets import load_dataset
from gpudetect.io import load_rgb
from gpudetect.io.outputs import Outputs
from gpudetect.redaction.files import Redactor, plan_tasks
from gpudetect.redaction.finding import Finder
from gpudetect.redaction.settings import THRESHOLD, RedactionSettings, Style
from gpudetect.viz.drawing import crops

Labelled = tuple[np.ndarray, np.ndarray]
"""RGB pixels, and the (N, 4, 2) quads of their text."""

_ENGINE = {"Global.log_level": "error", "EngineConfig.onnxruntime.intra_op_num_threads": 1}
_RUN, _SURE = 4, 0.8
_PAGES = 24
_PAN_FRAMES, _PAN_WINDOW = 50, 0.75
_CLIPS = "highway.mp4", "shopping-street.mp4", "plate.mp4", "phone-rotated.mov"
_CASES = {"ruled": "ruled_form.png", "struck": "struck_text.png", "dotted": "inkjet_dots.jpg"}
_LIGHTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "times 0.12": lambda rgb: rgb * 0.12,
    "in haze": lambda rgb: rgb * 0.18 + 150,
    "in shade under a bright sky": lambda rgb: np.vstack([rgb * 0.12, np.full_like(rgb, 235)]),
}


class Judge:
    """PP-OCR's recogniser."""

    def __init__(self) -> None:
        self.engine = RapidOCR(params=_ENGINE)

    def read(self, rgb: np.ndarray, quad: np.ndarray, sure: float = 0.0) -> str:
        """The letters and digits in a quad, if their score is at least ``sure``."""
        (crop,) = crops(rgb, np.float32([quad]), 0)
        bgr = cv2.normalize(crop[..., ::-1].copy(), None, 0, 255, cv2.NORM_MINMAX)
        result = self.engine(bgr, use_det=False, use_cls=False, use_rec=True)
        text = result.txts[0] if result.txts and result.scores[0] >= sure else ""
        return "".join(filter(str.isalnum, text)).upper()

    def leaks(self, before: np.ndarray, after: np.ndarray, quads: np.ndarray) -> list[bool]:
        """For each text that can be read before, whether it leaks after."""
        leaks = []
        for quad in quads:
            if len(text := self.read(before, quad, _SURE)) >= _RUN:
                left = self.read(after, quad)
                leaks.append(any(text[i : i + _RUN] in left for i in range(len(text) - _RUN + 1)))
        return leaks


def photographs(folder: Path, light: Callable = np.asarray) -> Iterator[Labelled]:
    """A set's photographs in some light, with all their boxes but the don't-care ones."""
    for sample in load_dataset(folder):
        yield light(load_rgb(sample.image)).astype(np.uint8), sample.quads[~sample.ignore]


def marked_print(data: Path, kind: str) -> Iterator[Labelled]:
    """The drawn case of one kind of print, and pages with seeds that nothing was tuned on."""
    image = data / "cases" / _CASES[kind]
    rows = image.with_name(f"gt_{image.stem}.txt").read_text().splitlines()
    yield load_rgb(image), np.float32([row.split(",")[:8] for row in rows]).reshape(-1, 4, 2)
    yield from (marked_page(kind, 1000 + seed) for seed in range(_PAGES))


def stills(data: Path, judge: Judge) -> Iterator[list[object]]:
    """A row for each kind of still: the texts read before, the share hidden, and that masked."""
    dev = data / "dev"
    work: dict[str, Iterable[Labelled]] = {"plates": photographs(dev / "plates")}
    work |= {f"plates, {name}": photographs(dev / "plates", f) for name, f in _LIGHTS.items()}
    work |= {name: photographs(dev / name) for name in ("dashcam", "icdar2003", "no-text")}
    work |= {f"{kind} print": marked_print(data, kind) for kind in KINDS}
    styles: dict[str, Style] = {f"plates, {style}": style for style in get_args(Style)[1:]}
    work |= {name: photographs(dev / "plates") for name in styles}
    for name, pictures in work.items():
        leaks, shares = [], []
        for before, quads in pictures:
            after = redact_image(before, style=styles.get(name, "fill"))
            leaks += judge.leaks(before, after, quads)
            shares.append((after != before).any(axis=2).mean())
        hidden = f"{1 - np.mean(leaks):.3f}" if leaks else ""
        yield [name, len(leaks), hidden, f"{np.median(shares):.1%}", f"{np.mean(shares):.1%}"]


def masked_shares(clip: Path, output: Path) -> np.ndarray:
    """Redact a clip, and return the share of each frame that is masked."""
    accounts = []
    redactor = Redactor(Finder(Detector(), THRESHOLD), RedactionSettings(), Outputs())
    redactor.summary.add = accounts.append
    for end in redactor.run(plan_tasks([clip], output)):
        if end.error:
            raise end.error
    return np.array(accounts[0].shares)


def write_pan(photograph: Path, clip: Path) -> Path:
    """Two seconds in which a window crosses a photograph from corner to corner."""
    rgb = load_rgb(photograph)
    whole = np.array(rgb.shape[1::-1])
    size = (whole * _PAN_WINDOW).astype(int) // 2 * 2
    with av.open(clip, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast", "crf": "18"})
        stream.codec_context.width, stream.codec_context.height = size.tolist()
        for x, y in np.linspace(0, whole - size, _PAN_FRAMES):
            frame = cv2.warpAffine(rgb, np.array([[1, 0, -x], [0, 1, -y]]), size.tolist())
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))
    return clip


def videos(data: Path, folder: Path) -> Iterator[list[object]]:
    """A row for each clip, and one for the pans: the masked share, and how fast it changes."""

    def row(name: str, clips: list[np.ndarray]) -> list[object]:
        shares, steps = np.concatenate(clips), np.concatenate(list(map(np.diff, clips)))
        return [name, f"{shares.mean():.1%}", f"{shares.max():.1%}", f"{np.abs(steps).mean():.2%}"]

    for name in _CLIPS:
        yield row(name, [masked_shares(data / "media/video" / name, folder / name)])
    pans = (write_pan(path, folder / "pan.mp4") for path in (data / "dev/no-text").glob("*.jpg"))
    yield row("Pans over no-text", [masked_shares(pan, folder / "panned.mp4") for pan in pans])


def video_leaks(data: Path, judge: Judge, folder: Path) -> Iterator[list[object]]:
    """A row for each clip with text: what RapidOCR whole reads in every tenth frame."""
    for name in _CLIPS[1:3]:
        if not (folder / name).exists():
            redact(data / "media/video" / name, folder / name)
        leaks = []
        with av.open(data / "media/video" / name) as one, av.open(folder / name) as other:
            for number, pair in enumerate(
                zip(one.decode(video=0), other.decode(video=0), strict=True)
            ):
                if number % 10 == 0:
                    before, after = (frame.to_ndarray(format="rgb24") for frame in pair)
                    bgr = before[..., ::-1].copy()
                    found = judge.engine(bgr, use_det=True, use_cls=False, use_rec=False)
                    leaks += judge.leaks(before, after, () if found.boxes is None else found.boxes)
        yield [name, len(leaks), f"{1 - np.mean(leaks):.3f}"]


def main() -> None:
    """Run it."""
    options = parser(__doc__)
    options.add_argument("--only", choices=["stills", "videos"])
    options.add_argument("--keep", type=Path, help="a folder for the redacted clips")
    given, judge = options.parse_args(), Judge()
    if given.only != "videos":
        header = "Pictures", "Texts read before", "Hidden", "Masked, median", "Masked, mean"
        print_table("Stills", header, stills(given.data, judge))
    if given.only != "stills":
        with tempfile.TemporaryDirectory() as scratch:
            folder = given.keep or Path(scratch)
            header = "Clip", "Masked, mean", "Worst frame", "Change between frames"
            print_table("Video", header, videos(given.data, folder))
            header = "Clip", "Texts read before", "Hidden"
            print_table("Text in video", header, video_leaks(given.data, judge, folder))


if __name__ == "__main__":
    main()
