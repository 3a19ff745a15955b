"""Redaction of video, with scripted detections."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from gpudetect import Detector
from gpudetect.io.outputs import Outputs
from gpudetect.redaction import videos
from gpudetect.redaction.boxes import boxes_of
from gpudetect.redaction.files import Redactor, plan_tasks
from gpudetect.redaction.finding import Finder
from gpudetect.redaction.settings import RedactionSettings
from gpudetect.video.formats import CONTAINER_FORMATS
from tests.io.pictures import box
from tests.video.clips import number_of, numbered, read_clip, write_clip

DETECTOR = Detector(backend="numpy")


class Scripted(Finder):
    """``script`` gives the quads of a frame's pixels."""

    def __init__(self, script=lambda _: []):
        super().__init__(DETECTOR, 0.02)
        self.script = script

    def candidates(self, pixels, **_):
        return [boxes_of(np.reshape(self.script(pixels), (-1, 4, 2)), 0.99)]


def redacted(source, output, script=lambda _: [], **how):
    (end,) = Redactor(Scripted(script), RedactionSettings(**how), Outputs()).run(
        plan_tasks([source], output)
    )
    if end.error:
        raise end.error
    return output


def tone_of(path):
    """The length in seconds and the pitch of a file's sound."""
    with av.open(path) as container:
        mono = av.AudioResampler("flt", "mono", 48_000)
        parts = [p.to_ndarray()[0] for f in container.decode(audio=0) for p in mono.resample(f)]
    wave = np.concatenate(parts)
    return len(wave) / 48_000, np.abs(np.fft.rfft(wave)).argmax() * 48_000 / len(wave)


def sound_packets(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(audio=0)]


def test_a_moving_plate_shows_in_no_frame_however_it_is_missed(tmp_path):
    frames = [np.full((240, 480, 3), 128, np.uint8) for _ in range(60)]
    for n, frame in enumerate(frames):
        frame[:32] = numbered(n, (480, 32))[0]
        frame[120 + n : 132 + n, 20 + 6 * n : 90 + 6 * n] = 255, 0, 0

    def script(rgb):
        n = number_of(rgb[:32])
        missed = n < 15 or 25 <= n < 38 or n >= 48
        return [] if missed else [box(20 + 6 * n, 120 + n, 6 * n + (45 if n % 4 else 90), 132 + n)]

    source = write_clip(tmp_path / "a.mp4", frames)
    after = np.array(read_clip(redacted(source, tmp_path / "b.mp4", script))[1]).astype(int)
    assert [number_of(frame[:32]) for frame in after] == list(range(60))
    assert (after[..., 0] - after[..., 1]).max() < 30
    assert (after[:, 32:, :, 1] < 40).mean() < 0.12


def test_a_mask_is_carried_across_a_change_of_resolution(tmp_path):
    sizes = (192, 128), (96, 64)
    parts = [write_clip(tmp_path / "a.ts", [numbered(0, s)] * 12).read_bytes() for s in sizes]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    sign = [box(130, 100, 170, 108)]
    output = redacted(tmp_path / "a.ts", tmp_path / "b.mp4", lambda rgb: sign * (len(rgb) == 128))
    assert [frame[100:108, 130:170].max() < 40 for frame in read_clip(output)[1]] == [True] * 24


def test_a_missed_frame_is_masked_however_long_it_is_shown(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 40, [0, *(5 + np.arange(38) / 25), 12])
    sign = [box(30, 50, 60, 56)]
    output = redacted(source, tmp_path / "b.mp4", lambda rgb: sign * (0 < number_of(rgb) < 39))
    assert max(frame[50:56, 30:60].max() for frame in read_clip(output)[1]) < 40


def test_a_mask_ends_some_time_after_its_text(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 80)
    sign = [box(30, 50, 60, 56)]
    output = redacted(source, tmp_path / "b.mp4", lambda rgb: sign * (35 <= number_of(rgb) < 45))
    masked = [n for n, frame in enumerate(read_clip(output)[1]) if frame[53, 45].max() < 40]
    assert masked == list(range(masked[0], masked[-1] + 1))
    assert 5 < masked[0] <= 11
    assert 68 <= masked[-1] < 75


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".webm", ".avi", ".ts"])
@pytest.mark.parametrize("codec", ["aac", "pcm_s16le"])
def test_sound_and_length_are_kept_in_every_container(tmp_path, suffix, codec):
    source = write_clip(tmp_path / "a.mov", 25, sound=codec)
    output = redacted(source, tmp_path / f"b{suffix}")
    times, frames = read_clip(output)
    assert list(map(number_of, frames)) == list(range(25))
    np.testing.assert_allclose(np.diff(times), 0.04, atol=1e-3)
    seconds, pitch = tone_of(output)
    assert seconds == pytest.approx(1, abs=0.07)
    assert pitch == pytest.approx(440, abs=2)
    if codec in CONTAINER_FORMATS[suffix].copied and suffix != ".ts":
        assert b"".join(sound_packets(output)) == b"".join(sound_packets(source))


def test_joined_transport_streams_keep_all_their_sound(tmp_path):
    part = write_clip(tmp_path / "part.ts", 40, sound="aac").read_bytes()
    (tmp_path / "a.ts").write_bytes(2 * part)
    output = redacted(tmp_path / "a.ts", tmp_path / "b.mp4")
    with av.open(output) as container:
        assert [float(s.duration * s.time_base) for s in container.streams] == pytest.approx(
            [3.2] * 2, abs=0.1
        )


@pytest.mark.parametrize("name", ["b.mp4", "b.mkv"])
def test_variable_frame_rate_is_kept(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(1).choice([0.01, 0.04, 0.7], 19)])
    output = redacted(write_clip(tmp_path / "a.mkv", 20, times), tmp_path / name)
    np.testing.assert_allclose(read_clip(output)[0], times, atol=1e-3)
    with av.open(output) as container:
        assert container.duration / 1e6 == pytest.approx(times[-1] + 0.04, abs=0.005)


@pytest.mark.parametrize(
    ("size", "codec", "layout"),
    [
        ((96, 64), "libx264", "yuv420p"),
        ((96, 64), "libx264", "yuvj420p"),
        ((96, 64), "libx264", "yuv420p10le"),
        ((97, 63), "libvpx-vp9", "yuv420p"),
        ((97, 63), "png", "rgb24"),
    ],
)
def test_turned_clips_of_any_size_and_layout_look_the_same_but_for_the_mask(
    tmp_path, size, codec, layout
):
    def prepare(_, video):
        video.set_display_rotation(-90)
        video.codec_context.sample_aspect_ratio = Fraction(4, 3)

    stored = np.full((*size[::-1], 3), (200, 60, 30), np.uint8)
    stored[:, : size[0] // 2] = 250, 250, 40
    source = write_clip(
        tmp_path / "a.mp4", [stored] * 2, codec=codec, layout=layout, prepare=prepare
    )
    output = redacted(source, tmp_path / "b.mp4", lambda _: [box(25, 76, 40, 80)])
    after, shown = read_clip(output)[1][0].astype(int), np.rot90(stored, -1)
    assert after.shape == shown.shape
    np.testing.assert_allclose(after[:40], shown[:40], atol=8)
    np.testing.assert_allclose(after[56:64], shown[56:64], atol=8)
    assert after[76:80, 25:40].max() < 16
    with av.open(output) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(3, 4)
        assert next(container.decode(video=0)).rotation == 0


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_only_one_picture_stream_and_the_sound_survive(tmp_path, name, keep):
    def prepare(container, video):
        container.metadata.update(location="+52.3700+004.8900/", comment="SECRET" * 99)
        video.metadata["handler_name"] = "SECRET"
        if name == "a.mkv":
            container.add_attachment("SECRET.bin", "application/octet-stream", b"SECRET")
        others = [container.add_stream("libx264", 25, width=48, height=32)]
        if name == "a.mp4":
            others.append(container.add_stream("png", 25, width=192, height=128, pix_fmt="rgb24"))
            others[1].disposition = Disposition.attached_pic

        def after():
            for stream in others:
                frame = av.VideoFrame.from_ndarray(numbered(99), "rgb24")
                container.mux(stream.encode(frame) + stream.encode(None))

        return after

    source = write_clip(tmp_path / name, 5, sound="aac", prepare=prepare)
    output = redacted(source, tmp_path / f"out_{name}", keep_metadata=keep)
    with av.open(output) as container:
        assert [stream.type for stream in container.streams] == ["video", "audio"]
        assert ("+52.37" in str(container.metadata)) == keep
    assert list(map(number_of, read_clip(output)[1])) == list(range(5))
    assert b"SECRET" in source.read_bytes()
    assert b"SECRET" not in output.read_bytes()


def test_a_recording_whose_end_is_cut_off_is_done_as_far_as_it_goes(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 40)
    source.write_bytes(source.read_bytes()[:-6000])
    frames = read_clip(redacted(source, tmp_path / "b.mp4", lambda _: [box(30, 50, 60, 56)]))[1]
    assert 20 < len(frames) < 40
    assert max(frame[50:56, 30:60].max() for frame in frames) < 40


@pytest.mark.parametrize("numbers", [range(1, 6), range(4), range(6)])
def test_a_clip_that_is_replaced_between_its_two_readings_is_refused(
    tmp_path, monkeypatch, numbers
):
    source, open_container = write_clip(tmp_path / "a.mp4", 5), videos.open_container
    other = write_clip(tmp_path / "other.mp4", map(numbered, numbers))

    def open_and_replace(origin):
        container = open_container(origin)
        if other.exists():
            other.replace(source)
        return container

    monkeypatch.setattr(videos, "open_container", open_and_replace)
    with pytest.raises(ValueError, match="changed while it was being read"):
        redacted(source, tmp_path / "b.mp4")
    assert list(tmp_path.iterdir()) == [source]


def test_quality_sets_the_size(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 10, crf="5")
    low, high = (
        redacted(source, tmp_path / f"{q}.mp4", quality=q).stat().st_size for q in (30, 100)
    )
    assert high > 2 * low


def test_a_failure_or_ctrl_c_half_way_leaves_nothing(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 40, sound="aac")

    def interrupt(_, share):
        if share > 0.9:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(
            Redactor(Scripted(), RedactionSettings(), Outputs(), interrupt).run(
                plan_tasks([source], tmp_path / "b.mp4")
            )
        )
    source.write_bytes(source.read_bytes()[:2000])
    with pytest.raises(ValueError, match=r"a\.mp4"):
        redacted(source, tmp_path / "b.mp4")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    "layout", sorted(set(CONTAINER_FORMATS.values())), ids=lambda layout: layout.muxer
)
def test_ffmpeg_agrees_on_the_sound_that_a_container_takes(layout):
    for codec in layout.copied:
        av.open(io.BytesIO(), "w", layout.muxer).add_mux_stream(codec)


def test_tags_that_are_not_utf8_do_no_harm(tmp_path):
    source = write_clip(tmp_path / "a.mkv", 2, prepare=lambda c, _: c.metadata.update(title="MARK"))
    source.write_bytes(source.read_bytes().replace(b"MARK", b"M\xe4rz"))
    assert len(read_clip(redacted(source, tmp_path / "b.mp4", keep_metadata=True))[0]) == 2
