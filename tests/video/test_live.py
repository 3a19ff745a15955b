"""Real streams on 127.0.0.1: RTSP through MediaMTX, and MPEG-TS over HTTP."""

import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path

import pytest

from gpudetect.io.errors import VideoError
from tests.video.clips import Scripted, number_of, read_clip

ROOT = Path(__file__).parents[2]
PASSWORD = "hunter2"
OFF = "api", "hls", "metrics", "playback", "pprof", "rtmp", "srt", "webrtc"


class Camera:
    """A server that can be killed, and started again at its address."""

    def __init__(self, scheme, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"{scheme}://gate:{PASSWORD}@{self.address}/live"
        self.folder, self.processes = folder, []

    def start(self, size=(96, 64)):
        if self.url.startswith("rtsp"):
            rights = [{"action": "publish"}, {"action": "read"}]
            settings = dict.fromkeys(OFF, False) | {
                "rtspAddress": self.address,
                "rtspTransports": ["tcp"],
                "authInternalUsers": [{"user": "gate", "pass": PASSWORD, "permissions": rights}],
                "paths": {"live": {}},
            }
            (self.folder / "server.yml").write_text(json.dumps(settings))
            log = self.spawn("mediamtx", self.folder / "server.yml")
            assert any("listener" in line for line in log)
        self.sent = self.spawn(sys.executable, "-m", "tests.video.broadcast", self.url, *size)
        assert self.sent.readline()

    def spawn(self, *command):
        process = subprocess.Popen(
            [*map(str, command)], stdout=subprocess.PIPE, text=True, cwd=ROOT
        )
        self.processes.append(process)
        return process.stdout

    def wait_for(self, number):
        assert any(int(line) >= number for line in self.sent)

    def kill(self):
        while self.processes:
            with self.processes.pop(0) as process:
                process.kill()


@pytest.fixture(params=["rtsp", "http"])
def camera(request, tmp_path):
    if request.param == "rtsp" and not shutil.which("mediamtx"):
        pytest.skip("needs the mediamtx program")
    camera = Camera(request.param, tmp_path)
    try:
        camera.start()
        yield camera
    finally:
        camera.kill()


def test_a_slow_reader_gets_the_newest_frame_and_the_count_of_those_dropped(camera):
    results = []
    with closing(Scripted().stream(camera.url, images=True)) as stream:
        for found in islice(stream, 4):
            results.append(found)
            camera.wait_for(number_of(found.image) + 40)
    for before, after in pairwise(results):
        step = number_of(after.image) - number_of(before.image)
        assert step > 10  # A queue would give the very next frame.
        assert after.frame - before.frame == after.dropped + 1 == step
        assert after.time - before.time == pytest.approx(step / 100, abs=0.002)


@pytest.mark.parametrize("camera", ["rtsp"], indirect=True)
def test_a_rig_shares_a_gpu_s_batches(camera):
    # Frames are batched only while the detector is busy, and two batches run at once.
    detector, seen = Scripted(lambda _: time.sleep(0.03) or [], large_batches=True), Counter()
    with closing(
        detector.stream([f"{camera.url}?n={n}" for n in range(10)], images=True)
    ) as stream:
        for found in stream:
            seen[found.source] += 1
            if len(seen) == 10 and min(seen.values()) > 3:
                break
    assert 3 <= max(map(len, detector.batches)) <= 10


def test_a_server_that_is_killed_and_comes_back_at_another_size(camera, caplog):
    with closing(Scripted().stream(camera.url, reconnect=60)) as stream:
        first = next(stream)
        camera.kill()
        camera.start((192, 48))
        again = next(found for found in stream if found.width != first.width)
    assert (first.width, first.height, again.width, again.height) == (96, 64, 192, 48)
    assert again.frame > first.frame
    assert again.time > first.time
    assert again.source == camera.url.replace(f"gate:{PASSWORD}", "***")
    assert "reconnecting" in caplog.text
    assert PASSWORD not in caplog.text


def test_a_server_that_stays_away_is_an_error_without_the_password(camera):
    stream = Scripted().stream(camera.url, reconnect=0.2)
    next(stream)
    camera.kill()
    for broken, cause in (stream, "not back in 0.2 s"), (Scripted().stream(camera.url), "refused"):
        with pytest.raises(VideoError, match=cause) as caught:
            list(broken)
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_a_decoder_that_falls_behind_jumps_to_a_key_frame(camera):
    from gpudetect.video.connections import Connection
    from gpudetect.video.live import LiveSource
    from gpudetect.video.sources import resolve

    (origin,) = resolve(camera.url)
    with closing(LiveSource(origin, 0, threading.Event()).pictures(Connection(origin))) as pictures:
        first = next(pictures)
        camera.wait_for(number_of(first.pixels.rgb()) + 60)
        second = next(pictures)
    step = number_of(second.pixels.rgb()) - number_of(first.pixels.rgb())
    assert second.frame - first.frame == step > 10


@pytest.mark.parametrize("camera", ["http"], indirect=True)
def test_ctrl_c_leaves_whole_files(camera, tmp_path):
    command = [sys.executable, "-m", "gpudetect", "detect", camera.url, "--backend", "numpy"]
    command += ["--draw", "drawn", "--tracks", "tracks.jsonl"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A background job inherits an ignored Ctrl-C, where a handled one reverts to the default.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        signal.signal(signal.SIGINT, before)
        lines = list(islice(process.stdout, 5))
        process.send_signal(signal.SIGINT)
        lines += process.stdout
        said = process.stderr.read()
    assert process.returncode == 130
    records = list(map(json.loads, lines))
    assert f"{len(records)} frames" in said
    assert f"{sum(record['dropped'] for record in records)} dropped" in said
    (video,) = (tmp_path / "drawn").iterdir()
    assert len(read_clip(video)[0]) == len(records)
    assert (tmp_path / "tracks.jsonl").is_file()
    assert PASSWORD not in "".join([*lines, said, video.name])
