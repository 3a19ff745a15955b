"""The sound and frames that `AudioCopier` and `Recording` pass on from cut and damaged files."""

import struct

import av
import numpy as np
import pytest

from gpudetect.io.outputs import Outputs
from gpudetect.video.audio import AudioCopier
from gpudetect.video.containers import open_container
from gpudetect.video.decoding import Recording
from gpudetect.video.encoding import open_video, upright_copy
from gpudetect.video.sources import resolve
from tests.video.clips import number_of, read_clip, write_clip

RATE, KEPT, SECRET = 48_000, 440, 3000


def copied(source, output):
    (origin,) = resolve(source)
    with open_container(origin) as container, open_video(output, Outputs([]), 90) as writer:
        recording = Recording(container, origin)
        audio = AudioCopier(recording, writer)
        for picture in recording.pictures(audio.add):
            writer.write(upright_copy(picture.pixels), picture.time, picture.pixels)
        audio.finish(recording)
    return output


def edited(path, codec, spans):
    """Three seconds, cut by an edit list to ``spans``. What is cut has a pitch of its own."""
    time = np.arange(3 * RATE) / RATE
    kept = np.any([(start <= time) & (time < end) for start, end in spans], axis=0)
    wave = np.sin(2 * np.pi * np.where(kept, KEPT, SECRET) * time) / 2
    write_clip(path, 75, sound=codec, wave=wave, faststart=False, bf="0")
    data = bytearray(path.read_bytes())
    moov = data.rindex(b"moov") - 4
    movie_scale = struct.unpack_from(">I", data, data.index(b"mvhd", moov) + 16)[0]
    at = moov
    for _track in range(2):
        at = data.index(b"elst", at + 8) - 4
        scale = struct.unpack_from(">I", data, data.index(b"mdhd", at) + 16)[0]
        size, delay = struct.unpack_from(">I16xi", data, at)
        rows = [(round((b - a) * movie_scale), delay + round(a * scale), 1 << 16) for a, b in spans]
        body = struct.pack(f">4sII{3 * len(rows)}I", b"elst", 0, len(rows), *np.ravel(rows))
        data[at + 4 : at + size] = body
        for box in moov, data.rindex(b"trak", 0, at) - 4, at - 8, at:
            grown = struct.unpack_from(">I", data, box)[0] + len(body) + 4 - size
            struct.pack_into(">I", data, box, grown)
    path.write_bytes(data)
    return path


def stored_sound(path):
    """Every sample in the file, even if an edit list hides it."""
    options = {"ignore_editlist": "1"} if path.suffix != ".mkv" else {}
    with av.open(path, container_options=options) as container:
        resampler = av.AudioResampler("flt", "mono", RATE)
        frames = [out for frame in container.decode(audio=0) for out in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def loudest(wave, pitch):
    """The greatest amplitude of a pitch in any 5 ms."""
    window = np.hanning(240) * np.exp(2j * np.pi * pitch * np.arange(240) / RATE)
    return np.abs(np.convolve(wave, window)).max() / 60


@pytest.mark.parametrize("spans", [[(1.4, 3)], [(0, 1.68)], [(0, 0.8), (2, 2.6)]], ids=str)
@pytest.mark.parametrize(
    ("codec", "name"), [("aac", "b.mp4"), ("aac", "b.mkv"), ("pcm_s16le", "b.mov")]
)
def test_nothing_that_an_edit_list_cut_is_copied(tmp_path, codec, name, spans):
    source = edited(tmp_path / "a.mov", codec, spans)
    assert loudest(stored_sound(source), SECRET) > 0.4
    output = copied(source, tmp_path / name)
    sound, seconds = stored_sound(output), sum(end - start for start, end in spans)
    assert loudest(sound, SECRET) < 0.05 < 0.4 < loudest(sound, KEPT)
    assert len(sound) / RATE == pytest.approx(seconds, abs=0.05)
    times, frames = read_clip(output)
    shown = [n for start, end in spans for n in range(round(25 * start), round(25 * end))]
    assert list(map(number_of, frames)) == shown
    assert times[0] < 0.03
    with av.open(output) as container:
        assert container.duration / 1e6 == pytest.approx(seconds, abs=0.05)


@pytest.mark.parametrize("name", ["b.mp4", "b.webm"])
def test_damaged_sound_does_not_stop_the_copy(tmp_path, caplog, name):
    source = write_clip(tmp_path / "a.ts", 50, sound="aac")
    with av.open(source) as container:
        places = [packet.pos for packet in container.demux(audio=0) if packet.pos]
    data = source.read_bytes()
    header = data.index(b"\xff\xf1", places[2])  # That of an AAC frame.
    source.write_bytes(data[:header] + bytes(7) + data[header + 7 :])
    output = copied(source, tmp_path / name)
    assert len(read_clip(output)[0]) == 50
    with av.open(output) as container:
        stamps = [
            packet.pts * packet.time_base for packet in container.demux(audio=0) if packet.size
        ]
    assert stamps[-1] - stamps[0] > 1.8
    assert "damaged packets of sound" in caplog.text
