"""Writing files whole or not at all, and never over an input."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from gpudetect.io.errors import OutputError

_PICTURES = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 92},
    ".jpeg": {"format": "JPEG", "quality": 92},
    ".webp": {"format": "WEBP", "quality": 92},
}


class Outputs:
    """The files that one run writes, given those that it reads."""

    def __init__(self, inputs: Iterable[Path] = ()) -> None:
        self._inputs = set(map(_identity, inputs)) - {None}

    def check(self, path: Path) -> None:
        """Refuse a path that leads to an input."""
        if _identity(Path(os.path.realpath(path))) in self._inputs:
            raise OutputError(f"{path}: is an input, and will not be overwritten")

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """A file that takes the place of ``path`` when the block ends without an error."""
        self.check(path)
        target = Path(os.path.realpath(path))
        with _blamed_on(path):
            if path.exists() and not path.is_file():
                # Devices and pipes can be written to, but must not be replaced.
                with path.open("wb") as file:
                    yield file
                return
            self.folder(target.parent)
            partial = target.with_name(f".{uuid.uuid4().hex}.part")
            try:
                with partial.open("xb") as file:
                    yield file
                if target.exists():
                    shutil.copymode(target, partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def folder(self, path: Path) -> None:
        """Make a folder, if it is not there."""
        with _blamed_on(path):
            if path.exists() and not path.is_dir():
                raise OutputError(f"{path}: is a file, and a folder is needed")
            path.mkdir(parents=True, exist_ok=True)

    def picture(self, path: Path, rgb: np.ndarray) -> None:
        """Save an RGB array in the format that the suffix names."""
        if (options := _PICTURES.get(path.suffix.lower())) is None:
            raise OutputError(f"{path}: a picture's name must end in {', '.join(_PICTURES)}")
        with self.open(path) as file:
            Image.fromarray(rgb).save(file, **options)  # type: ignore[arg-type]


def _identity(path: Path) -> tuple[int, int] | None:
    """What a file is, under any of its names and links."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror or error}") from error
