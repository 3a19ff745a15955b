"""What is left after a write error, a signal, a kill or a closed standard stream."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs
from tests.cli.test_detect import files
from tests.io.test_paths import file_size_limit
from tests.sets import labelled
from tests.video.clips import read_clip, write_clip
from tests.video.test_encoding import recode
from tests.video.test_live import Camera

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and POSIX signals")

GPUDETECT = sys.executable, "-m", "gpudetect"
LONG = "b" * 248


def saved(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def signs(*stems):
    Path("in").mkdir()
    for stem in stems:
        shutil.copy("sign.png", f"in/{stem}.png")


def fill(name):
    """Make every write to this file meet a full disk."""
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).symlink_to("/dev/full")


@pytest.mark.parametrize(
    ("options", "others"),
    [
        ("--draw out -o all.jsonl", ["a_boxes.png", "c_boxes.png"]),
        ("--crops out -o all.jsonl", ["a_0000.png", "c_0000.png"]),
        ("--format icdar -o out", ["res_a.txt", "res_c.txt"]),
    ],
)
def test_a_name_that_is_too_long_costs_only_its_own_file(run, options, others):
    signs("a", LONG, "c")
    (said,) = run(f"detect in {options}", status=1).stderr.splitlines()
    assert said.startswith(f"gpudetect: in/{LONG}.png: out/")
    assert said.endswith("File name too long")
    assert files("out") == others
    if "all.jsonl" in options:
        assert [len(record["detections"]) for record in saved("all.jsonl")] == [1, 1, 1]


def test_redact_goes_on_past_a_file_that_cannot_be_written(run):
    signs("a", "b", "c")
    Path("out/b.png").mkdir(parents=True)
    said, _summary = run("redact in -o out", status=1).stderr.splitlines()
    assert said == "gpudetect: in/b.png: out/b.png: Is a directory"
    assert files("out") == ["a.png", "c.png"]


def test_a_video_that_cannot_be_drawn_is_reported_once_and_keeps_its_records(run):
    write_clip(f"{LONG}.mp4", 5)
    write_clip("a.mp4", 5)
    result = run(f"detect {LONG}.mp4 a.mp4 --draw out -o all.jsonl", status=1)
    assert result.stderr.count("too long") == 1
    assert len(saved("all.jsonl")) == 10
    assert len(read_clip("out/a_boxes.mp4")[0]) == 5


def test_a_full_disk_stops_the_run_and_the_records_on_another_are_kept(run):
    signs(*range(200))
    fill("out/2_boxes.png")
    said = run("detect in --draw out -o all.jsonl", status=2).stderr
    assert "in/2.png: out/2_boxes.png: No space left on device" in said
    assert "all.jsonl" not in said
    sources = [record["source"] for record in saved("all.jsonl")]
    assert 3 <= len(sources) < 200
    assert sources == [f"in/{number}.png" for number in range(len(sources))]
    assert {"0_boxes.png", "1_boxes.png"} <= set(files("out"))


def test_a_full_disk_under_the_records_costs_neither_video_nor_tracks(run, shop_sign):
    write_clip("a.mp4", [shop_sign[0]] * 3)
    fill("all.jsonl")
    said = run("detect a.mp4 --draw out --tracks tracks.jsonl -o all.jsonl", status=2).stderr
    assert said == "gpudetect: all.jsonl: No space left on device\n"
    assert [track["frames"] for track in saved("tracks.jsonl")] == [1]
    assert len(read_clip("out/a_boxes.mp4")[0]) == 1


def test_a_full_disk_under_a_video_costs_no_records(run, capfd):
    write_clip("a.mp4", 3)
    fill("out/a_boxes.mp4")
    said = run("detect a.mp4 --draw out -o all.jsonl", status=2).stderr
    assert "out/a_boxes.mp4: No space left on device" in said
    assert "Traceback" not in said + capfd.readouterr().err
    assert len(saved("all.jsonl")) == 3


def test_a_live_video_that_runs_out_of_room_can_be_played(tmp_path):
    source = write_clip(tmp_path / "a.mp4", 200)
    whole = recode(source, tmp_path / "whole.mp4", Outputs(live=True)).stat().st_size
    with pytest.raises(OutputError, match=r"cut\.mp4"), file_size_limit(whole // 2):
        recode(source, tmp_path / "cut.mp4", Outputs(live=True))
    assert 75 <= len(read_clip(tmp_path / "cut.mp4")[0]) <= 100


@contextmanager
def started(*command):
    """A process in a group of its own. All of the group is killed at the end."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # Under nohup it would inherit an ignored SIGHUP, where a handled one reverts to the default.
    before = signal.signal(signal.SIGHUP, lambda *_: None)
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        signal.signal(signal.SIGHUP, before)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)


def parts():
    return list(Path().rglob("*.part"))


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL], ids=lambda number: number.name)
def test_a_live_recording_survives(tmp_path, number):
    def seconds():
        whole = Path("all.jsonl").read_text().split("\n")[:-1] if Path("all.jsonl").exists() else []
        times = [json.loads(line)["time"] for line in whole[5:]]  # The first frames are slow.
        return max(times, default=0) - min(times, default=0)

    camera = Camera("http", tmp_path)
    try:
        camera.start()
        with started(*GPUDETECT, "detect", camera.url, "-o", "all.jsonl", "--draw", "out") as job:
            wait_until(lambda: seconds() > (1.5 if number == signal.SIGKILL else 0), job)
            for _ in range(2):  # A terminal that closes sends two.
                job.send_signal(number)
                time.sleep(0.01)
            assert "Traceback" not in job.communicate()[1]
    finally:
        camera.kill()
    expected = [record["time"] for record in saved("all.jsonl")]
    (video,) = Path("out").iterdir()
    times = read_clip(video)[0]
    assert times == pytest.approx(expected[: len(times)], abs=0.002)
    assert not parts()
    if number == signal.SIGHUP:
        assert (job.returncode, len(times)) == (129, len(expected))
    else:  # A fragment of one second may be lost, and the frames that wait for the encoder.
        lost = expected[len(times) : -4]
        assert max(lost, default=0) - min(lost, default=0) <= 1.01


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize("line", ["redact a.mp4 -o out.mp4", "train photos -o out.npz"])
def test_sigterm_leaves_no_temporary_file(line):
    write_clip("a.mp4", 400)
    labelled(Path("photos"), 5, 0)
    with started(*GPUDETECT, *line.split()) as job:
        wait_until(parts, job)
        job.terminate()
        assert "Traceback" not in job.communicate()[1]
    assert job.returncode == 143
    assert not [*parts(), *Path().glob("out.*")]


def under_the_handler(body):
    start = "import os, time\nfrom gpudetect.cli.signals import ending_on_signal\n"
    return started(sys.executable, "-c", f"{start}with ending_on_signal():\n{body}")


def test_sigterm_ends_busy_workers():
    body = """
    from joblib import Parallel, delayed
    def work():
        print("working", flush=True)
        time.sleep(1000)
    list(Parallel(2, return_as="generator")(delayed(work)() for _ in range(4)))
    """
    with under_the_handler(body) as job:
        assert job.stdout.readline()
        job.terminate()
        job.communicate()  # The pipes end only when the workers, which share them, have ended.
    assert job.returncode == 143


def test_a_signal_within_a_finaliser_is_not_lost():
    body = """
    class Finalised:
        def __del__(self):
            os.kill(os.getpid(), 15)
            time.sleep(1)
    Finalised()
    for _ in range(3000):
        time.sleep(0.01)
    print("went on")
    """
    with under_the_handler(body) as job:
        assert job.communicate() == ("", "")
    assert job.returncode == 143


@pytest.mark.usefixtures("run")
@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("info >&-", 2, "gpudetect: standard output: Bad file descriptor\n"),
        ("detect --help >/dev/full", 2, "gpudetect: standard output: No space left on device\n"),
        ("detect a.png b.png -o all.jsonl <&- >&- 2>&-", 1, ""),
        ("detect a.png b.png >all.jsonl 2>/dev/full", 1, ""),
    ],
)
def test_a_closed_or_full_standard_stream(line, status, said):
    command = ["sh", "-c", f'"$@" {line}', "sh", *GPUDETECT]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (status, said)
    if "all.jsonl" in line:
        assert [record["source"] for record in saved("all.jsonl")] == ["a.png", "b.png"]
