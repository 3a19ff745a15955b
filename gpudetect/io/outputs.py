"""Writing files atomically, and never over an input."""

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

_PICTURE_FORMATS = {
    ".png": {"format": "PNG", "compress_level": 1},
    ".jpg": {"format": "JPEG", "quality": 92},
    ".jpeg": {"format": "JPEG", "quality": 92},
    ".webp": {"format": "WEBP", "quality": 92},
}


class Outputs:
    """Writes a run's files, and refuses to overwrite any of its ``inputs``."""

    def __init__(self, inputs: Iterable[Path] = ()) -> None:
        self._inputs = set(map(_file_id, inputs)) - {None}

    def check(self, path: Path) -> None:
        """Raise `OutputError` if ``path`` is an input, under any name or link."""
        if _file_id(Path(os.path.realpath(path))) in self._inputs:
            raise OutputError(f"{path}: is an input, and will not be overwritten")

    @contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """Yield a temporary file, which replaces ``path`` when the block ends without an error."""
        self.check(path)
        target = Path(os.path.realpath(path))
        with _as_output_error(path):
            if path.exists() and not path.is_file():
                # Devices and pipes can be written to, but must not be replaced.
                with path.open("wb") as file:
                    yield file
                return
            self.make_folder(target.parent)
            partial = target.with_name(f".{uuid.uuid4().hex}.part")
            try:
                with partial.open("xb") as file:
                    yield file
                if target.exists():
                    shutil.copymode(target, partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def make_folder(self, path: Path) -> None:
        """Make a folder, if it is not there."""
        with _as_output_error(path):
            if path.exists() and not path.is_dir():
                raise OutputError(f"{path}: is a file, and a folder is needed")
            path.mkdir(parents=True, exist_ok=True)

    def save_picture(self, path: Path, rgb: np.ndarray) -> None:
        """Save an RGB array in the format that the suffix names."""
        if (options := _PICTURE_FORMATS.get(path.suffix.lower())) is None:
            raise OutputError(f"{path}: a picture's name must end in {', '.join(_PICTURE_FORMATS)}")
        with self.open(path) as file:
            Image.fromarray(rgb).save(file, **options)  # type: ignore[arg-type]


def _file_id(path: Path) -> tuple[int, int] | None:
    """Return a file's device and inode, which all its names share, or None if it is missing."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _as_output_error(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror or error}") from error
