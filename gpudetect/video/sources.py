"""Resolving the user's sources to inputs: files, folders, URLs, cameras and images in memory."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

from PIL import Image

from gpudetect.io import ImageError, ImageLike
from gpudetect.io.errors import UnknownFormatError
from gpudetect.io.frames import SupportsRead, is_pdf_file, open_source
from gpudetect.io.listing import InputFile, is_media_name, is_still_name, is_video_name, list_images
from gpudetect.io.pdf.units import check_dpi

Streamable: TypeAlias = "ImageLike | int | Iterable[Streamable]"
Kind = Literal["image", "video", "url", "camera", "iterable"]

_URL = re.compile(r"(https?|rtsps?|rtmps?|rtp|srt|tcp|udp)://", re.IGNORECASE)
_CAMERA = re.compile(r"/dev/video\d+")
# People paste passwords that hold @, / and # unescaped, so all up to the last @ is hidden.
_LOGIN = re.compile(
    r"^(\s*[a-z][\w+.-]*:/+)?+(?:[^/@]*[:@].*@|(?<=/)[^/]*@)", re.IGNORECASE | re.DOTALL
)
_SECRET = re.compile(
    r"((?:pass|pwd|psw|token|secret|key|auth|sig|credential)[\w-]*=)[^&]*", re.IGNORECASE
)
_LONGEST_STEM = 100


@dataclass(eq=False)
class Input:
    """One file, stream or iterable."""

    name: str
    """Its name in results and messages, which never contains a password."""
    kind: Kind
    location: Any = field(repr=False)
    """Its path, URL, device or iterable."""
    file: InputFile
    """Its path, from which output files are named. A placeholder if it is not a file."""
    in_step: bool = False
    """Whether it is a video file that was named directly. Their frames are interleaved."""
    channels: str = "rgb"
    dpi: float | None = None
    """The resolution for a PDF, as `read_pages` takes it."""
    abandoned: bool = False
    """Set when detection has failed on it, so that no more is read."""

    @property
    def may_be_live(self) -> bool:
        """Whether it is a camera or a URL. Only opening a URL shows whether it is really live."""
        return self.kind in ("url", "camera")

    @property
    def is_http(self) -> bool:
        """Whether it is an HTTP or HTTPS URL."""
        return self.kind == "url" and self.location.startswith(("http:", "https:"))


def resolve(
    source: Streamable, skip: Collection[Path] = (), channels: str = "rgb", dpi: float | None = None
) -> list[Input]:
    """Return the inputs in ``source``, expanding folders but for the subfolders in ``skip``."""
    check_dpi(dpi)
    return [replace(found, dpi=dpi) for found in _inputs_in(source, skip, channels)]


def _inputs_in(source: Streamable, skip: Collection[Path], channels: str) -> list[Input]:
    if is_location(source):
        return _inputs_at(source, skip)
    if _is_image(source):
        return [_iterable_input([source], channels)]
    if not isinstance(source, Iterable):
        raise TypeError(f"cannot stream from {type(source).__name__}")
    items: Iterator[Any] = iter(source)
    first = list(islice(items, 1))
    items = chain(first, items)
    # An iterator of files or images may never end, so it is read as it comes.
    listed = isinstance(source, list | tuple | set | frozenset)
    if first and (_is_image(first[0]) or not (listed or _live_input(first[0]))):
        return [_iterable_input(items, channels)]
    inputs = [found for item in items for found in _inputs_in(item, skip, channels)]
    for number, found in enumerate(found for found in inputs if found.kind == "iterable"):
        found.name = f"images {number + 1}" if number else found.name
    return inputs


def is_location(source: object) -> bool:
    """Return whether ``source`` is a path, a URL or a camera's number."""
    return isinstance(source, str | os.PathLike | int)


def hide_credentials(location: str) -> str:
    """Return the URL with ``***`` for its login and for parameters that look like secrets."""
    return _SECRET.sub(r"\1***", _LOGIN.sub(r"\1***@", location))


def _is_image(source: object) -> bool:
    if hasattr(source, "__dlpack__") or hasattr(source, "__cuda_array_interface__"):
        return len(getattr(source, "shape", ())) != 4
    return isinstance(source, bytes | bytearray | memoryview | SupportsRead | Image.Image)


def _live_input(source: object) -> Input | None:
    """Return the input of a camera or URL, or else None. A number is a file if that file exists."""
    if isinstance(source, str) and (scheme := _URL.match(source)):
        name = hide_credentials(source)
        stem = re.sub(r"[^\w-]+", "_", name[scheme.end() :], flags=re.ASCII).strip("_")
        url = scheme[0].lower() + source[scheme.end() :]
        return Input(name, "url", url, _placeholder_file(stem[:_LONGEST_STEM] or "stream"))
    if isinstance(source, int) or (
        isinstance(source, str) and source.isdecimal() and not os.path.lexists(source)
    ):
        source = f"/dev/video{source}"
    if isinstance(source, str | os.PathLike) and _CAMERA.fullmatch(os.path.realpath(source)):
        return Input(
            os.fspath(source), "camera", os.fspath(source), _placeholder_file(Path(source).name)
        )
    return None


def _inputs_at(source: Any, skip: Collection[Path]) -> list[Input]:
    if live := _live_input(source):
        return [live]
    path = Path(source)
    if not os.path.lexists(path) and (name := hide_credentials(os.fspath(source))) != os.fspath(
        source
    ):
        path = Path(name)  # A mistyped URL fails as a missing file, and must not show its password.
        return [Input(name, "image", path, _placeholder_file("missing"))]
    inputs = []
    for file in list_images([path], skip, is_media_name):
        video = _is_video(file.path)
        kind: Kind = "video" if video else "image"
        inputs.append(Input(str(file.path), kind, file.path, file, video and file.path == path))
    return inputs


def _is_video(path: Path) -> bool:
    """Decide by the suffix, except that a PDF is never a video: FFmpeg would read only its JPEGs.

    A file with an unknown suffix is a video unless it starts as an image does.
    """
    if is_still_name(path) or os.path.isdir(path):
        return False
    if not path.is_file():
        return is_video_name(path)
    if is_video_name(path):
        return not is_pdf_file(path)
    try:
        with open_source(path):
            return False
    except ImageError as error:
        return isinstance(error, UnknownFormatError)


def _iterable_input(items: Iterable[Any], channels: str) -> Input:
    return Input("images", "iterable", items, _placeholder_file("images"), channels=channels)


def _placeholder_file(stem: str) -> InputFile:
    return InputFile(Path(stem), Path(stem))
