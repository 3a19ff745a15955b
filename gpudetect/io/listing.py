"""Finding the files in folders."""

from __future__ import annotations

import logging
import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger("gpudetect")

_IMAGE_SUFFIX = re.compile(
    r"\.(avif|bmp|gif|hei[cf]|hif|jfif|jp2|jpe?g|jpe|mpo|p[bgnp]m|png|tiff?|webp)", re.IGNORECASE
)
_VIDEO_SUFFIX = re.compile(
    r"\.(3g[p2]|asf|avi|dav|dv|flv|h?26[45]|hevc|ivf|m2?ts|m[24]v|mjpe?g|mkv|mov|mp4|mpe?g|mxf|ogv"
    r"|ts|vob|webm|wmv|y4m)",
    re.IGNORECASE,
)


class InputFile(NamedTuple):
    """One input file."""

    path: Path
    name: Path
    """Its path within the folder that was asked for, or its bare name if it was named itself."""


def natural_key(path: Path) -> list[list[str | int]]:
    """Return a sort key that puts ``img_2`` before ``img_10``."""
    return [
        [int(run) if odd % 2 else run.lower() for odd, run in enumerate(re.split(r"(\d+)", part))]
        for part in path.parts
    ]


def files_under(folder: Path) -> list[Path]:
    """Return the files of a folder and its subfolders in natural order, without hidden ones.

    A subfolder that cannot be listed is returned as if it were a file, so that reading it fails.
    Named pipes, sockets and devices are left out, since reading one may never end.
    """
    return [path for path in _entries_under(folder) if not _is_special(path)]


def _is_special(path: Path) -> bool:
    try:
        mode = path.stat().st_mode
    except OSError:
        return False  # Reading it will fail, and say why.
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _entries_under(folder: Path) -> list[Path]:
    found: list[Path] = []
    seen: set[Path] = set()
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: found.append(Path(error.filename)), followlinks=True
    ):
        real = Path(parent).resolve()
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found.extend(Path(parent, name) for name in names if not name.startswith("."))
    return sorted(found, key=lambda path: (natural_key(path), path))


def is_image_name(path: Path) -> bool:
    """Whether the suffix is that of an image format."""
    return bool(_IMAGE_SUFFIX.fullmatch(path.suffix))


def is_pdf_name(path: Path) -> bool:
    """Whether the suffix is PDF's."""
    return path.suffix.lower() == ".pdf"


def is_still_name(path: Path) -> bool:
    """Whether the suffix is that of an image or a PDF, which `read_pages` reads alike."""
    return is_image_name(path) or is_pdf_name(path)


def is_video_name(path: Path) -> bool:
    """Whether the suffix is that of a video format."""
    return bool(_VIDEO_SUFFIX.fullmatch(path.suffix))


def is_media_name(path: Path) -> bool:
    """Whether the suffix is that of an image, a PDF or a video."""
    return is_still_name(path) or is_video_name(path)


def list_images(
    paths: Iterable[Path],
    skip: Collection[Path] = (),
    wanted: Callable[[Path], bool] = is_image_name,
) -> Iterator[InputFile]:
    """Yield each named file, whatever its suffix, and the ``wanted`` files in each named folder.

    Subfolders in ``skip`` are left out: they hold the pictures that an earlier run wrote. A folder
    without images is given as it is, so that reading it fails.
    """
    for path in paths:
        yield from _images_under(path, skip, wanted) or [InputFile(path, Path(path.name))]


def _images_under(
    folder: Path, skip: Collection[Path], wanted: Callable[[Path], bool]
) -> list[InputFile]:
    if not os.path.isdir(folder):
        return []
    root = folder.resolve()
    inner = [out.relative_to(root) for out in map(Path.resolve, skip) if root in out.parents]
    sources = [InputFile(file, file.relative_to(folder)) for file in _entries_under(folder)]
    chosen = [
        source
        for source in sources
        if wanted(source.path) or os.path.isdir(source.path)
        if not any(map(source.name.is_relative_to, inner))
    ]
    special = {source for source in chosen if _is_special(source.path)}
    for source in sorted(special):
        log.warning("%s: skipped: a pipe, socket or device, and not a file", source.path)
    return [source for source in chosen if source not in special]
