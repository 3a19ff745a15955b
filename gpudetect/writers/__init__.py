"""Writing results in the formats that other tools read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs
from gpudetect.writers import hocr, records, rows
from gpudetect.writers.results import Failure, Outcome, Result, successes

__all__ = ["Failure", "Format", "Outcome", "Result", "write"]

Format = Literal["jsonl", "icdar", "coco", "yolo", "yolo-obb", "csv", "hocr", "paddle"]

_ONE_FILE: dict[str, Callable[[Iterable[Outcome]], Iterator[str]]] = {
    "jsonl": records.jsonl,
    "coco": records.coco,
    "paddle": records.paddle,
    "csv": rows.csv_table,
    "hocr": hocr.hocr,
}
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
) -> None:
    """Write outcomes as they come: to a file, a folder or, without a path, standard output.

    The destination is checked before the first outcome is asked for. ``video`` says that some may
    be frames, which a table must know for its header.
    """
    if form in _ONE_FILE:
        texts = (
            rows.csv_table(outcomes, video=video) if form == "csv" else _ONE_FILE[form](outcomes)
        )
        with outputs.open(path) if path else nullcontext(sys.stdout.buffer) as file:
            for text in texts:
                file.write(text.encode())
                file.flush()
        return
    if path is None:
        raise OutputError(f"the {form} format writes a file for each image: give --output FOLDER")
    render, name = _FILE_PER_IMAGE[form]
    outputs.make_folder(path)
    for result in successes(outcomes):
        with outputs.open(path / result.stem.with_name(name.format(result.stem.name))) as file:
            file.write(render(result.found).encode())
