"""Deciding which files of a folder hold labels, and reading each with its format's reader."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

from gpudetect.evaluation.labels.boxes import LabelError, Labels, UnreadFileError
from gpudetect.evaluation.labels.markup import read_xml
from gpudetect.evaluation.labels.matching import ImageIndex
from gpudetect.evaluation.labels.records import is_paddle, read_json, read_jsonl, read_paddle
from gpudetect.evaluation.labels.text import read_boxes, row_form
from gpudetect.evaluation.labels.yolo import declared_pose_length

log = logging.getLogger("gpudetect")

_TRUTH_PREFIX, _RESULT_PREFIX = "gt_", "res_"


class LabelFiles:
    """The true labels, or else the results, among ``files``: those under ``root``, or itself."""

    def __init__(self, root: Path, files: list[Path], index: ImageIndex, *, truth: bool) -> None:
        self._root, self._files, self._index, self._truth = root, files, index, truth
        self._prefix = _TRUTH_PREFIX if truth else _RESULT_PREFIX
        self._other_prefix = _RESULT_PREFIX if truth else _TRUTH_PREFIX
        self._pose_lengths = {
            file.parent: length
            for file in (files if root.is_dir() else root.parent.iterdir())
            if file.suffix.lower() in (".yaml", ".yml") and file.is_file()
            if (length := declared_pose_length(file)) is not None
        }
        self._text_stems = {file.stem for file in files if file.suffix.lower() == ".txt"}
        self.unmatched: list[Path] = []
        """After `read`: the text files that seem to hold boxes, but are named after no image."""
        self._unread: list[LabelError] = []

    def read(self) -> Iterator[Labels]:
        """Yield the labels of every file."""
        for file in self._files:
            if file == self._root or not self._is_other_kind(file):
                try:
                    yield from self._read(file)
                except UnreadFileError as error:
                    self._unread.append(error)

    def report_unread(self, *, found_labels: bool) -> None:
        """Warn of the files that could not be read. If they were all there is, raise the first."""
        if self._unread and not found_labels:
            raise self._unread[0]
        for error in self._unread:
            log.warning("%s; skipped", error)

    def _is_other_kind(self, file: Path) -> bool:
        """Whether a file holds results where true labels are wanted, or the reverse."""
        if self._truth and file.suffix == ".jsonl":
            return True
        if not file.name.startswith(self._other_prefix):
            return False
        # The prefix is ICDAR's, but an image's own name may start with it too.
        form = row_form(file) if file.suffix.lower() == ".txt" else None
        bare = file.stem.removeprefix(self._other_prefix)
        if self._index.find(file.stem, file):
            return form == "icdar" and self._index.find(bare, file) is not None
        if form == "yolo" and bare not in self._text_stems:
            self.unmatched.append(file)
        return True

    def _read(self, file: Path) -> list[Labels]:
        suffix = file.suffix.lower()
        if suffix == ".xml":
            return read_xml(file)
        if suffix == ".json":
            return read_json(file)
        if suffix == ".jsonl":
            return read_jsonl(file)
        if suffix == ".txt":
            return read_paddle(file) if is_paddle(file) else self._read_rows(file)
        return []

    def _read_rows(self, file: Path) -> list[Labels]:
        stem, form = file.stem, row_form(file)
        bare = stem.removeprefix(self._prefix)
        names = [bare, stem] if form == "icdar" else [stem, bare]
        names.append(stem.removesuffix("_gt").removesuffix("_GT"))
        name = next((name for name in names if self._index.find(name, file)), None)
        if name is None and bare == stem:
            self.unmatched += [file] if form else []
            return []
        lengths = (self._pose_lengths.get(folder) for folder in file.parents)
        pose_length = next((length for length in lengths if length is not None), None)
        return [read_boxes(file, name or bare, pose_length)]
