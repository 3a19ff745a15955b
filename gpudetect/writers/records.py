"""The formats with JSON on each line: JSON lines and PaddleOCR's Label.txt."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from gpudetect.io.names import printable
from gpudetect.writers.results import Failure, Outcome, rounded, rounded_to_int, successes


def jsonl(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """Yield a line of JSON for each image, page, frame or failure."""
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            yield json.dumps(outcome._asdict()) + "\n"
            continue
        found = outcome.found
        quads, scores = rounded(found.quads, 2), rounded(found.scores, 4)
        boxes = zip(quads, scores, outcome.track_fields, strict=True)
        record = {
            "source": outcome.source,
            **outcome.position_fields,
            "width": found.width,
            "height": found.height,
            "detections": [{"quad": quad, "score": score} | track for quad, score, track in boxes],
        }
        yield json.dumps(record) + "\n"


def paddle(outcomes: Iterable[Outcome], sources: Sequence[str] = ()) -> Iterator[str]:
    """Yield a line for each image: its name, a tab and its boxes, with empty transcriptions.

    The name is ``folder/file``, by which PPOCRLabel looks an image up. Any of ``sources`` that
    would share one get their whole paths instead, so that no image is given another's boxes.
    """
    uses = Counter(map(_folder_and_file, set(map(_absolute, sources))))
    for result in successes(outcomes):
        quads, scores = rounded_to_int(result.found.quads), rounded(result.found.scores, 4)
        boxes = [
            {"transcription": "", "points": quad, "difficult": False, "score": score}
            | result.position_fields
            | track
            for quad, score, track in zip(quads, scores, result.track_fields, strict=True)
        ]
        name = result.source
        if "://" not in name:
            path = _absolute(name)
            name = short if uses[short := _folder_and_file(path)] < 2 else path.as_posix()
        yield f"{printable(name)}\t{json.dumps(boxes)}\n"


def _absolute(source: str) -> Path:
    """Return the path without ``..``, and with the names of links as they are."""
    return Path(os.path.abspath(source))  # noqa: PTH100


def _folder_and_file(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"
