"""Small videos whose every frame is known, and a detector that follows a script."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np

from gpudetect.backend.batcher import Batcher
from gpudetect.backend.cpu import NumpyBackend
from gpudetect.backend.limits import BatchLimit
from gpudetect.backend.planes import Frame
from tests.io.pictures import detections

BITS = 12
TICK = Fraction(1, 1000)


def numbered(number, size=(96, 64)):
    """A frame that shows its number as bars in its top half, over seeded noise."""
    width, height = size
    rgb = np.random.default_rng(number).integers(100, 156, (height, width, 3), np.uint8)
    bits = (number >> np.arange(width) * BITS // width) & 1
    rgb[: height // 2] = 255 * bits[:, None]
    return rgb


def number_of(pixels):
    row = pixels[len(pixels) // 4].reshape(pixels.shape[1], -1)[:, 0]
    middles = ((np.arange(BITS) + 0.5) * len(row) / BITS).astype(int)
    return int((row[middles] > 127) @ 2 ** np.arange(BITS))


def write_clip(path, frames, times=None, codec="libx264", sound=None, prepare=None, **options):
    """``times`` are in seconds. ``sound`` names a codec, for ``wave`` or a 440 Hz tone."""
    frames = [numbered(n) for n in range(frames)] if isinstance(frames, int) else list(frames)
    times = np.arange(len(frames)) / 25 if times is None else times
    layout = options.pop("layout", "yuv420p")
    tone = np.sin(2 * np.pi * 440 * np.arange(round(48_000 * (times[-1] + 0.04))) / 48_000)
    wave = options.pop("wave", tone / 2)
    faststart = options.pop("faststart", str(path).endswith((".mp4", ".mov")))
    flags = {"movflags": "faststart"} if faststart else {}
    with av.open(f"file:{path}", "w", container_options=flags) as container:
        tick = Fraction(1, 25) if str(path).endswith((".avi", ".mpg")) else TICK
        video = container.add_stream(codec, 25, options, time_base=tick)
        encoder = video.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *frames[0].shape[:2], layout
        audio = container.add_stream(sound, 48_000, layout="mono") if sound else None
        after = prepare(container, video) if prepare else None
        for rgb, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts, frame.time_base, frame.duration = (
                round(time / tick),
                tick,
                round(0.04 / tick),
            )
            container.mux(video.encode(frame))
        container.mux(video.encode(None))
        if audio:
            samples = av.AudioFrame.from_ndarray(np.float32(wave[None]), "flt", "mono")
            samples.sample_rate, samples.pts = 48_000, 0
            container.mux(audio.encode(samples) + audio.encode(None))
        if after:
            after()
    return path


def read_clip(path):
    """The times and RGB pixels of the stored frames."""
    with av.open(f"file:{path}") as container:
        frames = list(container.decode(video=0))
    return [f.time for f in frames], [f.to_ndarray(format="rgb24") for f in frames]


class Scripted:
    """Stands for a `Detector`. ``script`` gives an array's quads, and ``batches`` what it saw."""

    def __init__(self, script=lambda _: [], large_batches=False, channels=("grey", "red-green")):
        self.script, self.batches = script, []
        self.backend = NumpyBackend()
        self.backend.limit = BatchLimit(2**26 if large_batches else 1)
        segment = SimpleNamespace(channels=channels)
        self.model = SimpleNamespace(settings=SimpleNamespace(segment=segment))

    def batcher(self, **_):
        def work(_ops, frames):
            self.batches.append(arrays := [frame.pixels for frame in frames])
            return [detections(self.script(array), size=array.shape[1::-1]) for array in arrays]

        return Batcher(self.backend, Frame, work)

    def __call__(self, array):
        return self.batcher().run(array)

    def stream(self, source, **options):
        from gpudetect import Detector

        return Detector.stream(self, source, **options)
