"""The files that ``detect`` saves beside its boxes: annotated images and videos, crops, tracks."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gpudetect.threads import BoundedExecutor, thread_count

if TYPE_CHECKING:
    from gpudetect.cli.faults import Faults
    from gpudetect.detections import Detections
    from gpudetect.io.outputs import Outputs
    from gpudetect.video.encoding import VideoWriter
    from gpudetect.video.sources import Input
    from gpudetect.video.stream import Seen
    from gpudetect.video.tracks import Track, Tracks

_DRAWN_QUALITY = 80


@dataclass
class _Video:
    """What is unfinished of one video's files."""

    stem: Path
    tracks: Tracks | None = None
    writer: VideoWriter | None = None
    closer: ExitStack = field(default_factory=ExitStack)
    drawable: bool = True
    """False once its annotated copy has failed."""


class Saver(ExitStack):
    """Writes those files on background threads, and finishes them however its ``with`` block ends.

    A file that cannot be written is reported to ``faults``, and costs no other file.
    """

    def __init__(
        self,
        outputs: Outputs,
        faults: Faults,
        draw: Path | None,
        crops: Path | None,
        tracks: Path | None,
    ) -> None:
        super().__init__()
        self._outputs, self._faults, self._draw, self._crops = outputs, faults, draw, crops
        for folder in filter(None, (draw, crops)):
            outputs.make_folder(folder)
        self._records = self.enter_context(outputs.open_records(tracks)) if tracks else None
        self._executor = BoundedExecutor(thread_count())
        self._videos: dict[Input, _Video] = {}
        self.callback(self._executor.close)
        self.callback(self._end_videos)

    def add(self, seen: Seen, stem: Path, picture_stem: Path) -> None:
        """Save one picture's files. ``stem`` names its input, and ``picture_stem`` the picture."""
        found, origin = seen.found, seen.picture.origin
        video = None if found.frame is None else self._videos.setdefault(origin, _Video(stem))
        if self._draw and not video:
            self._submit(origin, self._draw_image, found, self._draw / f"{picture_stem}_boxes.png")
        elif self._draw and video and video.drawable:
            video.drawable = False
            # An error leaves through the closer, which abandons the video. Success keeps it open.
            with self._faults.reported_for(origin.name), video.closer as closer:
                self._draw_frame(seen, video, self._draw / f"{stem}_boxes.mp4")
                video.closer, video.drawable = closer.pop_all(), True
        if self._records and video:
            from gpudetect.video.tracks import Tracks

            video.tracks = video.tracks or Tracks()
            video.tracks.add(found)
            self._save_tracks(video.tracks.pop(seen.finished), origin, stem)
        elif self._crops:
            self._submit(origin, self._save_crops, found, self._crops / picture_stem)

    def end(self, origin: Input) -> None:
        """Finish an input's files."""
        if video := self._videos.pop(origin, None):
            with self._faults.reported_for(origin.name):
                video.closer.close()
            if video.tracks:
                self._save_tracks(video.tracks.pop(), origin, video.stem)

    def _end_videos(self) -> None:
        with ExitStack() as endings:  # Each is ended even if another raises.
            for origin in reversed(self._videos):
                endings.callback(self.end, origin)

    def _submit(
        self, origin: Input, save: Callable[[Detections, Path], None], found: Detections, path: Path
    ) -> None:
        def work() -> None:
            with self._faults.reported_for(origin.name):
                save(found, path)

        if not self._faults.disk:
            self._executor.submit(work)

    def _draw_frame(self, seen: Seen, video: _Video, path: Path) -> None:
        from gpudetect.video.encoding import from_rgb, open_video, upright_rgb
        from gpudetect.video.pixels import DecodedFrame

        pixels, time = seen.picture.pixels, seen.picture.time
        assert isinstance(pixels, DecodedFrame)
        assert time is not None
        if video.writer is None:
            opened = open_video(path, self._outputs, _DRAWN_QUALITY)
            video.writer = video.closer.enter_context(opened)
        video.writer.write(from_rgb(seen.found.draw(upright_rgb(pixels)), pixels), time, pixels)

    def _draw_image(self, found: Detections, path: Path) -> None:
        assert found.image is not None
        self._outputs.save_picture(path, found.draw(found.image))

    def _save_crops(self, found: Detections, stem: Path) -> None:
        assert found.image is not None
        for index, crop in enumerate(found.crops(found.image)):
            self._outputs.save_picture(Path(f"{stem}_{index:04}.png"), crop)

    def _save_tracks(self, tracks: Iterable[Track], origin: Input, stem: Path) -> None:
        assert self._records
        for track in tracks:
            record = {"source": origin.name} | track.record()
            if self._crops:
                with self._faults.reported_for(origin.name):
                    path = self._crops / f"{stem}_track{track.id:04}.png"
                    self._outputs.save_picture(path, track.crop)
                    record["crop"] = str(path)
            with self._faults.reported_for(origin.name):
                self._records.append(f"{json.dumps(record)}\n".encode())
