"""The files that ``detect`` saves beside its boxes: annotated images and videos, crops, tracks."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpudetect.threads import BoundedExecutor, thread_count

if TYPE_CHECKING:
    from gpudetect.detections import Detections
    from gpudetect.io.outputs import Outputs
    from gpudetect.video.encoding import VideoWriter
    from gpudetect.video.sources import Input
    from gpudetect.video.stream import Seen
    from gpudetect.video.tracks import Track, Tracks

_DRAWN_QUALITY = 80


class Saver(ExitStack):
    """Writes those files on background threads, and finishes them when its ``with`` block ends."""

    def __init__(
        self, outputs: Outputs, draw: Path | None, crops: Path | None, tracks: Path | None
    ) -> None:
        super().__init__()
        self._outputs, self._draw, self._crops = outputs, draw, crops
        for folder in filter(None, (draw, crops)):
            outputs.make_folder(folder)
        self._records = self.enter_context(outputs.open(tracks)) if tracks else None
        self._executor = self.enter_context(BoundedExecutor(thread_count()))
        self._tracks: dict[Input, Tracks] = {}
        self._videos: dict[Input, tuple[VideoWriter, ExitStack]] = {}
        self.push(self._close_videos)

    def add(self, seen: Seen, stem: Path, picture_stem: Path) -> None:
        """Save one picture's files. ``stem`` names its input, and ``picture_stem`` the picture."""
        found, origin = seen.found, seen.picture.origin
        video = found.frame is not None
        if self._draw and video:
            self._draw_frame(seen, self._draw / f"{stem}_boxes.mp4")
        elif self._draw:
            self._executor.submit(self._draw_image, found, self._draw / f"{picture_stem}_boxes.png")
        if self._records and video:
            from gpudetect.video.tracks import Tracks

            tracks = self._tracks.setdefault(origin, Tracks())
            tracks.add(found)
            self._save_tracks(tracks.pop(seen.finished), origin, stem)
        elif self._crops:
            self._executor.submit(self._save_crops, found, self._crops / picture_stem)

    def end(self, origin: Input, stem: Path) -> None:
        """Finish an input's files."""
        if origin in self._tracks:
            self._save_tracks(self._tracks.pop(origin).pop(), origin, stem)
        if origin in self._videos:
            self._videos.pop(origin)[1].close()

    def _draw_frame(self, seen: Seen, path: Path) -> None:
        from gpudetect.video.encoding import from_rgb, open_video
        from gpudetect.video.pixels import DecodedFrame

        picture, found = seen.picture, seen.found
        assert isinstance(picture.pixels, DecodedFrame)
        assert picture.time is not None
        if picture.origin not in self._videos:
            closer = ExitStack()
            writer = closer.enter_context(open_video(path, self._outputs, _DRAWN_QUALITY))
            self._videos[picture.origin] = writer, closer
        frame = from_rgb(found.draw(picture.pixels.rgb()), picture.pixels)
        self._videos[picture.origin][0].write(frame, picture.time, picture.pixels)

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
                path = self._crops / f"{stem}_track{track.id:04}.png"
                self._outputs.save_picture(path, track.crop)
                record["crop"] = str(path)
            self._records.write(f"{json.dumps(record)}\n".encode())
            self._records.flush()

    def _close_videos(self, *failure: Any) -> None:
        while self._videos:
            self._videos.popitem()[1][1].__exit__(*failure)
