"""Redacting files and folders: choosing each output's path, and running the work."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple

from gpudetect.io.errors import OutputError
from gpudetect.io.frames import is_pdf_file
from gpudetect.io.listing import is_media_name, list_images
from gpudetect.io.names import output_stems
from gpudetect.io.outputs import Outputs
from gpudetect.redaction.account import FileAccount, Summary
from gpudetect.redaction.images import has_several_pictures, redact_image_file
from gpudetect.redaction.saving import FORMATS
from gpudetect.threads import ordered_map
from gpudetect.video.formats import CONTAINER_FORMATS
from gpudetect.video.pictures import Damage, Ended
from gpudetect.video.reading import require_pyav
from gpudetect.video.sources import Input, resolve

if TYPE_CHECKING:
    from gpudetect.redaction.reading import BoxSource
    from gpudetect.redaction.settings import RedactionSettings

log = logging.getLogger("gpudetect")

StrPath = str | os.PathLike[str]

_SPOOL = 2**20


class Task(NamedTuple):
    """An input, and the path of its redacted copy."""

    origin: Input
    path: Path


def plan_tasks(sources: Sequence[StrPath], output: StrPath, dpi: float | None = None) -> list[Task]:
    """Pair each input file with the path of its redacted copy.

    ``output`` is that path if a single file is named and ``output`` is not a folder. Otherwise it
    is a folder, in which the inputs' folders are mirrored. ``dpi`` is the resolution for PDFs.
    """
    target = Path(output)
    # An output folder within a source is not skipped, since what it holds may be originals.
    inputs = [origin for source in sources for origin in resolve(source, dpi=dpi)]
    if live := [origin.name for origin in inputs if origin.may_be_live]:
        raise ValueError(f"{live[0]}: only files and folders can be redacted: record it first")
    folders = [Path(source) for source in sources if os.path.isdir(source)]
    others = list_images(folders, wanted=lambda path: not is_media_name(path))
    if count := sum(not os.path.isdir(other.path) for other in others):
        log.warning("skipped files that are neither images nor videos: %d", count)

    named_folder = os.path.isdir(target) or os.fspath(output).endswith(("/", os.sep))
    if len(sources) != 1 or folders or named_folder:
        if target.exists() and not target.is_dir():
            raise OutputError(f"{target}: is a file, and a folder is needed")
        return [Task(*pair) for pair in zip(inputs, _output_paths(inputs, target), strict=True)]
    (origin,) = inputs
    if target.suffix.lower() not in _suffixes(origin) and origin.location.exists():
        raise OutputError(f"{target}: the name must end in {', '.join(_suffixes(origin))}")
    return [Task(origin, target)]


def _suffixes(origin: Input) -> list[str]:
    return list(CONTAINER_FORMATS if origin.kind == "video" else FORMATS)


def _missing_suffix(origin: Input) -> str:
    """Return the suffix to add to an input's name if it names no format for its content."""
    suffix = origin.file.name.suffix.lower()
    if origin.kind == "video":
        return "" if suffix in CONTAINER_FORMATS else ".mp4"
    if is_pdf_file(origin.location):
        return "" if suffix == ".pdf" else ".pdf"
    return "" if suffix in FORMATS and suffix != ".pdf" else ".png"


def _output_paths(inputs: Sequence[Input], folder: Path) -> Iterable[Path]:
    """Yield each input's path in ``folder``.

    An input keeps its name, unless another has it too or its format cannot be written.
    """
    names = [Path(f"{origin.file.name}{_missing_suffix(origin)}") for origin in inputs]
    # Stems are distinct even for names that differ only in their suffix, so give them two.
    twice = [o.file._replace(name=Path(f"{name}.x")) for o, name in zip(inputs, names, strict=True)]
    for name, stem in zip(names, output_stems(twice), strict=True):
        yield folder / (stem if stem.suffix == name.suffix else f"{stem}{name.suffix}")


def _is_long(task: Task) -> bool:
    """Whether it has many pictures. It then runs on the caller's thread, where Ctrl-C stops it."""
    return task.origin.kind == "video" or has_several_pictures(task.origin.location)


@dataclass(frozen=True)
class Redactor:
    """Redacts files.

    Attributes:
        progress: Is called for each video frame, with the fraction done.
        save_boxes: A file for the boxes that are hidden, as JSON lines.
    """

    source: BoxSource
    settings: RedactionSettings
    outputs: Outputs
    progress: Callable[[Input, float], None] = lambda _origin, _share: None
    save_boxes: Path | None = None
    summary: Summary = field(default_factory=Summary)

    def run(self, tasks: Sequence[Task]) -> Generator[Ended, None, None]:
        """Yield each task's `Ended`, with its error if any, in order. Images run in parallel."""
        for task in tasks:
            self.outputs.check(task.path)
            if self.save_boxes and os.path.realpath(self.save_boxes) == os.path.realpath(task.path):
                raise OutputError(f"{self.save_boxes}: cannot hold both the boxes and a picture")
        saving = self.outputs.open_records(self.save_boxes) if self.save_boxes else nullcontext()
        with saving as saved:
            for long, run in groupby(tasks, key=_is_long):
                for end, account, records in (map if long else ordered_map)(self._redact, run):
                    with records:
                        records.seek(0)
                        while saved and not end.error and (lines := records.readlines(_SPOOL)):
                            saved.append("".join(lines).encode())
                    if not end.error:
                        self.summary.add(account)
                    yield end

    def _redact(self, task: Task) -> tuple[Ended, FileAccount, IO[str]]:
        """Redact one file. Its boxes wait in a temporary file for their turn to be saved."""
        origin, records = task.origin, SpooledTemporaryFile(_SPOOL, "w+")  # noqa: SIM115
        write = records.write if self.save_boxes else None
        account = FileAccount(origin.name, self.settings.padding, write)
        try:
            end = Ended(origin, damage=self._write(task, account))
        except (ValueError, MemoryError) as error:
            if type(error) is OutputError:  # The disk is at fault, and not this input.
                raise
            end = Ended.by(origin, error)
        return end, account, records

    def _write(self, task: Task, account: FileAccount) -> Damage | None:
        (origin, path), how = task, (self.source, self.settings, account)
        if origin.kind == "video":
            require_pyav()
            from gpudetect.redaction.videos import redact_video

            return redact_video(origin, path, self.outputs, *how, partial(self.progress, origin))
        with self.outputs.open(path) as file:
            redact_image_file(origin, file, FORMATS.get(path.suffix.lower(), "PNG"), *how)
        return None
