"""Finding the image that a set of labels belongs to."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from gpudetect.evaluation.labels.boxes import LabelError
from gpudetect.io.listing import is_image_name


class ImageIndex:
    """Finds images by the names in labels: stems, relative paths, or paths on another machine."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for image in images:
            self._by_stem[_folded(image.stem)].append(image)

    def find(self, name: str, label_file: Path) -> Path | None:
        """Return the image that ``name`` refers to, or None.

        Among images of one stem, it is the one whose path ends most like ``name``, and then the one
        nearest to the label file. Raises `LabelError` for a tie.
        """
        written = PurePosixPath(name.replace("\\", "/"))
        stem = written.stem if is_image_name(Path(written)) else written.name
        near = set(label_file.absolute().parent.parts)

        def similarity(image: Path) -> tuple[int, bool, int, bool]:
            folders = image.absolute().parent.parts
            tail = os.path.commonprefix([folders[::-1], written.parent.parts[::-1]])
            apart = len(near.symmetric_difference(folders))
            return len(tail), image.name == written.name, -apart, image.stem == stem

        ranked = sorted(self._by_stem.get(_folded(stem), ()), key=similarity, reverse=True)
        if len(ranked) > 1 and similarity(ranked[0]) == similarity(ranked[1]):
            raise LabelError(f"{label_file}: {name} could be {ranked[0]} or {ranked[1]}")
        return ranked[0] if ranked else None


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()
