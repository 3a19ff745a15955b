"""Damaged and truncated recordings. The oracle is the intact file, decoded by PyAV alone."""

import zlib

import av
import numpy as np
import pytest

from gpudetect.io.errors import VideoError
from gpudetect.video.containers import open_container
from gpudetect.video.decoding import Recording
from gpudetect.video.pictures import Damage
from gpudetect.video.sources import resolve
from gpudetect.video.stream import Stream
from tests.video.clips import Scripted, number_of, numbered, read_clip, write_clip

FRAMES, GROUP = 36, 12
SCENE = np.random.default_rng(0).integers(0, 256, (16, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
H264 = {"codec": "libx264", "x264-params": f"keyint={GROUP}:scenecut=0:b-adapt=0:bframes=2"}
HEVC = {"codec": "libx265", "x265-params": f"keyint={GROUP}:scenecut=0:log-level=none"}


def panning(path, **options):
    """Numbered frames of a moving scene, so that each is predicted from others."""
    frames = [
        np.vstack([numbered(n, (192, 128))[:64], SCENE[:, 3 * n : 3 * n + 192]])
        for n in range(FRAMES)
    ]
    return write_clip(path, frames, **options)


def packets(path):
    with av.open(path) as container:
        return [packet for packet in container.demux(video=0) if packet.size]


def splice(path, start, length, replacement=b""):
    data = path.read_bytes()
    path.write_bytes(data[:start] + replacement + data[start + length :])


def streamed(path, **options):
    *seen, end = Stream(Scripted(), resolve(path), **options).events()
    return [each.picture for each in seen], end


def checksums(frames):
    return [zlib.crc32(np.ascontiguousarray(rgb)) for rgb in frames]


def assert_only_marked_frames_are_wrong(pictures, intact):
    unmarked = checksums(picture.pixels.rgb() for picture in pictures if not picture.damaged)
    assert set(unmarked) <= set(intact)
    assert unmarked[:6] == intact[:6]
    assert unmarked[-GROUP:] == intact[-GROUP:]


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("codec", [H264, HEVC], ids=["h264", "hevc"])
def test_a_lost_transport_packet_is_skipped_marked_and_reported(tmp_path, caplog, codec, threaded):
    path = panning(tmp_path / "a.ts", **codec)
    whole, intact = path.read_bytes(), checksums(read_clip(path)[1])
    key, *others = [p for p in packets(path)[:20] if p.is_keyframe][1:] + packets(path)[14:19]
    for place in key.pos + 376, max(others, key=lambda packet: packet.size).pos:
        path.write_bytes(whole)
        splice(path, place, 188)
        pictures, end = streamed(path, threaded=threaded)
        assert_only_marked_frames_are_wrong(pictures, intact)
        assert end.error is None
        assert end.damage[1:] == (sum(p.damaged for p in pictures), len(pictures), False)
        assert end.damage.start == next(p.time for p in pictures if p.damaged)
        assert f"a.ts: damaged at {end.damage.start:.2f} s" in caplog.text


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
def test_a_destroyed_frame_costs_only_its_own_group(tmp_path, name, threaded):
    path = panning(tmp_path / name, **H264)
    intact, victim = checksums(read_clip(path)[1]), packets(path)[GROUP + 1]
    splice(path, path.read_bytes().index(bytes(victim)), victim.size, b"\xff" * victim.size)
    pictures, end = streamed(path, threaded=threaded)
    assert_only_marked_frames_are_wrong(pictures, intact)
    assert (end.error, end.damage.cut_short) == (None, False)


def test_b_frames_that_are_shown_before_a_concealed_frame_are_marked(tmp_path):
    path = panning(tmp_path / "a.mp4", **H264)
    intact, victim = checksums(read_clip(path)[1]), packets(path)[GROUP + 1]
    half = victim.size // 2
    splice(path, victim.pos + half, half, b"\xff" * half)
    pictures, _ = streamed(path)
    assert [p.frame for p in pictures if p.damaged] == list(range(GROUP + 1, 2 * GROUP))
    assert_only_marked_frames_are_wrong(pictures, intact)


def test_blocks_that_the_matroska_demuxer_skips_are_reported(tmp_path):
    path = panning(tmp_path / "a.mkv", **H264)
    intact = checksums(read_clip(path)[1])
    splice(path, packets(path)[GROUP + 4].pos - 4, 8, bytes(8))
    pictures, end = streamed(path)
    assert len(pictures) < FRAMES
    assert_only_marked_frames_are_wrong(pictures, intact)
    assert end.damage.start is not None


def test_two_readings_give_the_same_pixels_however_long_frames_are_held(tmp_path):
    """HEVC's decoder leaves the rest of a broken slice as its buffer was, often with no error."""
    path = panning(tmp_path / "a.mp4", **HEVC)
    whole, places = path.read_bytes(), packets(path)[GROUP : GROUP + 8]
    for seed, victim in enumerate(places):
        path.write_bytes(whole)
        half = victim.size // 2
        splice(path, victim.pos + half, half, np.random.default_rng(seed).bytes(half))
        held, end = streamed(path)
        with open_container(end.origin) as container:
            recording = Recording(container, end.origin)
            again = [(p.time, p.damaged, zlib.crc32(p.pixels.rgb())) for p in recording.pictures()]
        assert again == [(p.time, p.damaged, zlib.crc32(p.pixels.rgb())) for p in held]
        assert recording.damage == end.damage


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv", "a.webm"])
@pytest.mark.parametrize(("whole", "bytes_of_next"), [(10, 0), (16, 40)])
def test_a_cut_file_is_read_as_far_as_it_goes(tmp_path, caplog, name, whole, bytes_of_next):
    codec = {"a.avi": "mpeg4", "a.webm": "libvpx"}.get(name, "libx264")
    path = write_clip(tmp_path / name, 30, codec=codec, g="1")
    path.write_bytes(path.read_bytes()[: packets(path)[whole].pos + bytes_of_next])
    pictures, end = streamed(path)
    assert [number_of(p.pixels.rgb()) for p in pictures] == list(range(whole))
    assert (end.error, end.damage) == (None, Damage(None, 0, whole, cut_short=True))
    assert f"{path}: cut short after {whole} frames" in caplog.text


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv", "a.ts"])
def test_an_intact_file_with_sound_and_an_uneven_rate_has_no_damage(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(0).choice([0.01, 0.04, 0.7], 19)])
    pictures, end = streamed(write_clip(tmp_path / name, 20, times, sound="aac", g="5"))
    assert (end.error, end.damage) == (None, None)
    assert [picture.damaged for picture in pictures] == [False] * 20


def test_a_recording_that_starts_between_key_frames_has_no_damage(tmp_path):
    path = panning(tmp_path / "a.ts", **H264)
    splice(path, 0, packets(path)[4].pos)
    pictures, end = streamed(path)
    assert [number_of(p.pixels.rgb()) for p in pictures] == list(range(GROUP, FRAMES))
    assert (end.error, end.damage) == (None, None)


def test_a_file_with_no_good_frame_is_an_error(tmp_path):
    path = write_clip(tmp_path / "a.mp4", 5)
    path.write_bytes(path.read_bytes()[: packets(path)[0].pos + 20])
    with pytest.raises(VideoError, match="no frame that can be decoded"):
        list(Scripted().stream(path))
