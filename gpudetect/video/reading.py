"""Reading inputs as sequences of pictures."""

from __future__ import annotations

import io
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import groupby
from threading import Event
from typing import TYPE_CHECKING

from gpudetect.io import load_frame, read_pages
from gpudetect.io.errors import VideoError
from gpudetect.io.frames import FILES
from gpudetect.threads import read_ahead, thread_count
from gpudetect.video.pictures import ArrayPixels, Ended, Picture
from gpudetect.video.sources import Input, is_location, resolve

if TYPE_CHECKING:
    from gpudetect.video.downloads import Download

Lane = Generator[Picture | Ended, None, None]
"""The pictures of inputs that one thread reads, with an `Ended` after each input."""

_MAX_INTERLEAVED_VIDEOS = 12


@dataclass(frozen=True)
class Reader:
    """Reads every ``stride``-th frame of its inputs. See `Stream` for the attributes."""

    stride: int
    reconnect: float
    stop: Event
    threaded: bool

    def lanes(self, inputs: Sequence[Input]) -> list[Lane]:
        """Return generators to run in parallel: one for all files, and one per other source."""
        files = [origin for origin in inputs if origin.kind in ("image", "video")]
        others = [origin for origin in inputs if origin.kind not in ("image", "video")]
        return [self._files(files), *map(self._read, others)]

    def _files(self, inputs: Iterable[Input]) -> Lane:
        for in_step, run in groupby(inputs, key=lambda origin: origin.in_step):
            readers = [*map(self._read, run)]
            at_once = _MAX_INTERLEAVED_VIDEOS if in_step else thread_count()
            # A lane has a thread already, which is enough for one reader.
            yield from read_ahead(readers, at_once, in_step=in_step) if readers[1:] else readers[0]

    def _read(self, origin: Input) -> Lane:
        readers: dict[str, Callable[[Input], Lane]] = {"image": _pages, "iterable": self._items}
        read = readers.get(origin.kind, self._image_or_frames if origin.is_http else self._frames)
        due, end = 0, Ended(origin)
        try:
            with closing(read(origin)) as items:
                for item in items:
                    if origin.abandoned:
                        break
                    if isinstance(item, Ended) and item.origin is origin:
                        end = item
                        break
                    frame = item.frame if isinstance(item, Picture) else None
                    if frame is not None and item.origin is origin:
                        if frame < due:
                            continue
                        due = frame + self.stride
                    yield item
        except (ValueError, MemoryError) as error:
            end = Ended.by(origin, error)
        yield end

    def _items(self, origin: Input) -> Lane:
        """Read an iterable. Its images count as frames of one video, and its paths as inputs.

        A file in memory that has several pages gives them all, as pages and not as frames.
        """
        for number, item in enumerate(origin.location):
            if is_location(item):
                yield from self._files(resolve(item, dpi=origin.dpi))
                continue
            if isinstance(item, FILES):
                for frame, page in read_pages(item, origin.dpi):
                    yield Picture(origin, ArrayPixels(frame.pixels), page, None if page else number)
                continue
            loaded = load_frame(item, origin.channels)
            reverse = loaded.bgr and loaded.pixels.ndim == 3
            pixels = loaded.pixels[..., ::-1] if reverse else loaded.pixels
            # A copy, since a camera's driver may fill the same array again while this one waits.
            yield Picture(origin, ArrayPixels(pixels.copy()), frame=number)

    def _image_or_frames(self, origin: Input) -> Lane:
        """Read what an HTTP server sends, which only its first bytes tell."""
        from gpudetect.video.downloads import Client, Download
        from gpudetect.video.stills import still_image

        download = Download(Client(origin.location), origin.location)
        with ExitStack() as opened:
            opened.callback(download.close)
            if (image := still_image(download)) is None:
                opened.pop_all()
        yield from self._frames(origin, download) if image is None else _pages(origin, image)

    def _frames(self, origin: Input, download: Download | None = None) -> Lane:
        require_pyav()
        from gpudetect.video.connections import Connection
        from gpudetect.video.decoding import Recording
        from gpudetect.video.live import LiveSource

        connection = Connection(origin, download)
        if not connection.is_recording():
            yield from LiveSource(origin, self.reconnect, self.stop).pictures(connection)
            return
        with connection:
            recording = Recording(
                connection.container, origin, threaded=self.threaded, packets=connection.packets
            )
            yield from recording.pictures()
        yield Ended(origin, damage=recording.damage)


def require_pyav() -> None:
    """Raise `VideoError` unless PyAV is installed."""
    if find_spec("av") is None:
        raise VideoError("video needs PyAV: pip install av")


def _pages(origin: Input, content: bytes | None = None) -> Lane:
    source = origin.location
    if content is not None:
        source = io.BytesIO(content)
        source.name = origin.name
    for frame, page in read_pages(source, origin.dpi):
        yield Picture(origin, ArrayPixels(frame.pixels), page)
