"""Video files, folders and iterables through `Detector.stream`."""

import io
import itertools
import os
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from gpudetect import Detector, ImageError
from gpudetect.io.errors import VideoError
from gpudetect.io.listing import files_under
from gpudetect.redaction.files import plan_tasks
from gpudetect.video.sources import hide_credentials, resolve
from tests.io.pictures import encoded
from tests.pictures import ious, lettered
from tests.video.clips import Scripted, number_of, numbered, read_clip, write_clip

KINDS = {
    "a.mp4": "libx264",
    "a.mkv": "libx264",
    "a.ts": "libx264",
    "a.flv": "libx264",
    "a.avi": "mpeg4",
    "a.webm": "libvpx",
    "a.h264": "libx264",
}


def stream(source, **options):
    return list(Scripted().stream(source, images=True, **options))


def until_error(source):
    results = []
    with pytest.raises(VideoError) as caught:
        results.extend(Scripted().stream(source, images=True))
    return [number_of(found.image) for found in results], str(caught.value)


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_comes_once_with_its_time(tmp_path, name):
    results = stream(write_clip(tmp_path / name, 30, codec=KINDS[name], bf="2"))
    assert [(r.frame, number_of(r.image)) for r in results] == [(n, n) for n in range(30)]
    np.testing.assert_allclose(np.diff([r.time for r in results]), 0.04, atol=1e-3)
    assert results[0].time < 0.1
    assert {r.source for r in results} == {str(tmp_path / name)}


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_frame_rate_and_stride(tmp_path, name):
    times = np.cumsum([0, *np.random.default_rng(0).choice([0.01, 0.04, 0.7], 19)])
    results = stream(write_clip(tmp_path / name, 20, times), stride=3)
    assert [(r.frame, number_of(r.image)) for r in results] == [(n, n) for n in range(0, 20, 3)]
    np.testing.assert_allclose([r.time for r in results], times[::3], atol=1e-3)


def test_joined_transport_streams_go_on_in_time_and_are_not_damaged(tmp_path, caplog):
    part = write_clip(tmp_path / "part.ts", 40).read_bytes()
    (tmp_path / "joined.ts").write_bytes(2 * part)
    times = [found.time for found in stream(tmp_path / "joined.ts")]
    np.testing.assert_allclose(times, np.arange(80) / 25, atol=1e-3)
    assert not caplog.text


@pytest.mark.parametrize(("turns", "mirrored"), list(itertools.product(range(4), [False, True])))
def test_frames_are_upright(tmp_path, turns, mirrored):
    def prepare(_, video):
        video.set_display_rotation(90 * turns, hflip=mirrored)

    path = write_clip(tmp_path / "a.mp4", [numbered(5)] * 2, prepare=prepare)
    shown = np.rot90(read_clip(path)[1][1], turns)
    found = stream(path)[1]
    assert np.array_equal(found.image, shown[:, ::-1] if mirrored else shown)
    assert (found.height, found.width) == shown.shape[:2]


@pytest.mark.parametrize("layout", ["yuv420p", "yuvj420p", "yuv420p10le"])
def test_a_grey_model_is_given_the_luma_at_full_range(tmp_path, layout):
    ramp = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (16, 1, 3))
    path = write_clip(tmp_path / "a.mkv", [ramp], layout=layout, qp="0")
    for channels, wanted in (("grey",), ramp[..., 0]), (("grey", "red-green"), ramp):
        detector = Scripted(channels=channels)
        list(detector.stream(path))
        np.testing.assert_allclose(detector.batches[0][0].astype(int), wanted, atol=3)
        assert detector.batches[0][0].shape == wanted.shape


def test_what_is_no_video_is_named_as_such(tmp_path):
    write_clip(tmp_path / "real.mp4", 3)
    (tmp_path / "notes.txt").write_text("FFmpeg would show this as a video.\n" * 500)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    (tmp_path / "empty.mp4").touch()
    for name in "notes.txt", "list.mp4", "empty.mp4":
        assert "known format" in until_error(tmp_path / name)[1]
    assert "No such file" in until_error(tmp_path / "missing.mp4")[1]


@pytest.mark.parametrize(
    "name", ["concat:a.mp4", "pipe:0", "12:30 %03d #1?.mp4", "0", "-", "é.bin"]
)
def test_a_file_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_clip("a.mp4", 2)
    shutil.move(write_clip("b.mp4", 5), name)
    assert [found.source for found in stream(name)] == [name] * 5


def test_numbers_and_devices_are_cameras():
    for source in 987, "987", "/dev/video987":
        assert until_error(source)[1].startswith("/dev/video987: ")
        assert resolve(source)[0].kind == "camera"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.text("abc@:/#?%&=; \n", max_size=5),
    st.text("abc@:/#?%&=; ", max_size=5),
    st.sampled_from(["rtsp://", "RTSP://", "https://", "rtps://", "rtsp:/", ""]),
)
def test_no_password_reaches_a_name(start, end, scheme):
    (origin,) = resolve(f"{scheme}admin:{start}SECRET{end}@127.0.0.1:554/ch1")
    assert "SECRET" not in f"{origin} {origin.file}"
    assert origin.name.endswith("***@127.0.0.1:554/ch1")


def test_secrets_in_parameters_are_hidden_and_plain_urls_kept():
    assert hide_credentials("http://h/f?user=a&pwd=x&ch=1") == "http://h/f?user=a&pwd=***&ch=1"
    assert hide_credentials("rtsp://h/user=a_password=x") == "rtsp://h/user=a_password=***"
    assert hide_credentials("http://h/@me/a.mp4?ch=1") == "http://h/@me/a.mp4?ch=1"


def test_named_videos_go_in_step_and_a_folder_in_order(tmp_path):
    a, b = write_clip(tmp_path / "a.mp4", 3), write_clip(tmp_path / "b.mkv", 2)
    Image.new("L", (9, 9)).save(tmp_path / "ab.png")

    def order(source):
        return " ".join(f"{Path(r.source).stem}:{r.frame}" for r in stream(source))

    assert order([a, b]) == "a:0 b:0 a:1 b:1 a:2"
    assert order(tmp_path) == "a:0 a:1 a:2 ab:None b:0 b:1"
    assert order(iter([b, a])) == "b:0 b:1 a:0 a:1 a:2"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.timeout(60)
def test_special_files_in_a_folder_are_skipped_and_a_named_pipe_is_read(tmp_path, caplog):
    (folder := tmp_path / "in").mkdir()
    Image.fromarray(numbered(7)).save(folder / "real.png")
    for name in "pipe.jpg", "pipe.mp4":
        os.mkfifo(folder / name)
    (folder / "link.png").symlink_to(folder / "pipe.jpg")
    assert [Path(found.source).name for found in stream(folder)] == ["real.png"]
    assert caplog.text.count("skipped: a pipe") == 3
    assert files_under(folder) == [folder / "real.png"]
    assert [task.origin.file.name.name for task in plan_tasks([folder], tmp_path / "out")] == [
        "real.png"
    ]
    content = (folder / "real.png").read_bytes()
    threading.Thread(target=(folder / "pipe.jpg").write_bytes, args=(content,)).start()
    assert [number_of(found.image) for found in stream(folder / "pipe.jpg")] == [7]


def test_open_files_are_images():
    files = [io.BytesIO(encoded(numbered(number), "PNG")) for number in (3, 4)]
    assert [number_of(found.image) for found in stream(files[0])] == [3]
    assert [number_of(found.image) for found in stream(files)] == [3, 4]


@pytest.mark.parametrize("name", ["scan.dcm", "IM0001"])
def test_dicom_is_named_and_not_taken_for_video(tmp_path, name):
    (tmp_path / name).write_bytes(bytes(128) + b"DICM" + 9 * encoded(numbered(0), "JPEG"))
    with pytest.raises(ImageError, match=f"{name}: DICOM is not read"):
        stream(tmp_path / name)


def test_a_bad_source_spares_the_others(tmp_path, caplog):
    results = []
    with pytest.raises(ImageError, match=r"missing\.png"):
        results.extend(
            Scripted().stream([tmp_path / "missing.png", write_clip(tmp_path / "a.mp4", 4)])
        )
    assert len(results) == 4
    assert "missing.png" in caplog.text


def test_a_gpu_gets_stills_and_frames_of_all_sources_in_batches(tmp_path):
    for number in range(20):
        Image.fromarray(numbered(number)).save(tmp_path / f"{number}.png")
    waiting = threading.Event()

    def rig_camera(last):
        yield from (numbered(number, (48, 32)) for number in range(10))
        if last:
            waiting.set()

    detector = Scripted(lambda _: waiting.wait(30) and [], large_batches=True)
    results = list(detector.stream([tmp_path, rig_camera(False), rig_camera(True)]))
    assert [r.frame for r in results if r.source == "images 2"] == list(range(10))
    assert [int(Path(r.source).stem) for r in results if r.frame is None] == list(range(20))
    assert max(map(len, detector.batches)) > 1


def test_an_endless_iterable_is_read_only_a_little_ahead_and_may_reuse_its_array():
    made, buffer, closed = itertools.count(), numbered(0), threading.Event()

    def frames():
        try:
            for number in made:
                buffer[:] = numbered(number)[..., ::-1]
                yield buffer
        finally:
            closed.set()

    results = Scripted().stream(frames(), channels="bgr", images=True)
    for number, found in zip(range(30), results, strict=False):
        assert np.array_equal(found.image, numbered(number))
    results.close()
    assert closed.wait(30)
    assert next(made) < 50


def test_an_iterable_s_own_error_is_raised():
    def frames():
        yield numbered(0)
        raise KeyError("camera")

    with pytest.raises(KeyError):
        stream(frames())


@pytest.mark.parametrize("options", [{"stride": 0}, {"level": "page"}, {"reconnect": -1}])
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Scripted().stream("a.mp4", **options)


def test_the_real_detector_follows_moving_text(tmp_path, backend):
    shots = [lettered((20 + 8 * n, 20, "PARKING"), size=(272, 96)) for n in range(3)]
    path = write_clip(tmp_path / "a.mp4", [pixels for pixels, _ in shots])
    for found, (_, box) in zip(Detector(backend=backend).stream(path), shots, strict=True):
        assert ious(found.xyxy, box).item() > 0.6
        assert found[found.scores > 0].tracks.tolist() == [0]
        assert found.image is None
