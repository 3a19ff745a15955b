"""Writing results in the formats that other tools read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs
from gpudetect.writers import coco, hocr, records, rows
from gpudetect.writers.coco import TruthIds
from gpudetect.writers.documents import Document, keep_complete, stream
from gpudetect.writers.results import Failure, Outcome, Result, successes

__all__ = ["Failure", "Format", "Outcome", "Result", "TruthIds", "write"]

Format = Literal["jsonl", "icdar", "coco", "yolo", "yolo-obb", "csv", "hocr", "paddle"]

_FILE_PER_IMAGE = {
    "icdar": (rows.icdar, "res_{}.txt"),
    "yolo": (rows.yolo, "{}.txt"),
    "yolo-obb": (rows.yolo_obb, "{}.txt"),
}


def write(
    outcomes: Iterable[Outcome],
    form: Format,
    path: Path | None,
    outputs: Outputs,
    *,
    video: bool = False,
    sources: Sequence[str] = (),
    truth: TruthIds | None = None,
    guard: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> None:
    """Write outcomes as they come. The destination is checked before the first is asked for.

    Args:
        outcomes: The results and failures.
        form: The format.
        path: A file or, for a format with a file per image, a folder. None is standard output.
        outputs: What opens the files.
        video: Whether some outcomes may be frames, which a table must know for its header.
        sources: The names of all the inputs, by which ``paddle`` keeps its rows apart.
        truth: For ``coco``: write a list of results with these ids, and not a data set.
        guard: Given an input's name, a context for writing its own file, which may handle errors.
    """
    if form in _FILE_PER_IMAGE:
        if path is None:
            raise OutputError(
                f"the {form} format writes a file for each image: give --output FOLDER"
            )
        render, name = _FILE_PER_IMAGE[form]
        outputs.make_folder(path)
        for result in successes(outcomes):
            own = path / result.stem.with_name(name.format(result.stem.name))
            with guard(result.source), outputs.open(own) as file:
                file.write(render(result.found).encode())
        return
    document = {
        "jsonl": lambda: Document("", records.jsonl(outcomes)),
        "paddle": lambda: Document("", records.paddle(outcomes, sources)),
        "coco": lambda: coco.result_list(outcomes, truth) if truth else coco.data_set(outcomes),
        "csv": lambda: rows.csv_table(outcomes, video=video),
        "hocr": lambda: hocr.hocr(outcomes),
    }[form]()
    if path is None:
        stream(document, _print)
        return
    with outputs.open_records(path) as growing:
        (keep_complete if growing.rewritable else stream)(document, growing.append)


def _print(content: bytes) -> None:
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
