"""Images, recordings and HLS playlists from servers on 127.0.0.1."""

import base64
import gzip
import hashlib
import threading
import traceback
from contextlib import closing
from itertools import islice
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

import av
import numpy as np
import pytest
from PIL import Image

from gpudetect.io import ImageError, load_rgb
from gpudetect.io.errors import VideoError
from gpudetect.video import connections
from tests.io.pictures import encoded, ink
from tests.video.clips import Scripted, number_of, numbered, write_clip
from tests.video.servers import self_signed, serving

FRAMINGS = "length", "ranges", "chunked", "close"


def stream(url, **options):
    return list(Scripted().stream(url, images=True, **options))


def numbers(url):
    results = stream(url, reconnect=0)
    assert {found.dropped for found in results} == {None}
    return [number_of(found.image) for found in results]


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("form", ["PNG", "JPEG"])
def test_an_image_is_fetched_once_and_read_as_its_file_is(tmp_path, framing, form):
    exif = Image.Exif()
    exif[274] = 6
    only_in_alpha = np.dstack([np.zeros((48, 128, 3), np.uint8), ink()])
    content = encoded(only_in_alpha if form == "PNG" else ink(), form, exif=exif)
    (tmp_path / "snap shot").write_bytes(content)
    with serving(tmp_path, framing) as server:
        (found,) = stream(f"{server.url}/snap shot")
    assert server.requests == ["/snap%20shot"]
    assert np.array_equal(found.image, load_rgb(content))
    assert np.ptp(found.image) > 200
    assert (found.frame, found.height) == (None, 128)


def test_a_tiff_gives_its_pages_and_a_bad_image_its_cause(tmp_path):
    pages = encoded(ink(), "TIFF", save_all=True, append_images=[Image.fromarray(ink())])
    (tmp_path / "a.tif").write_bytes(pages)
    (tmp_path / "a.png").write_bytes(encoded(ink(), "PNG")[:200])
    with serving(tmp_path, "close") as server:
        assert [found.page for found in stream(f"{server.url}/a.tif")] == [1, 2]
        with pytest.raises(ImageError, match=f"^{server.url}/a.png: damaged or truncated"):
            stream(f"{server.url}/a.png")
        with pytest.raises(VideoError, match="404"):
            stream(f"{server.url}/missing.mp4")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    for name in "a.mp4", "a.mkv", "a.ts", "a.h264", "a.m3u8":
        write_clip(folder / name, 30)
    write_clip(folder / "a.mjpeg", 30, codec="mjpeg", layout="yuvj420p")
    large = [numbered(number, (192, 128)) for number in range(30)]
    write_clip(folder / "index-last.mp4", large, faststart=False, qp="0", preset="ultrafast")
    return folder


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize(
    "name", ["a.mp4", "index-last.mp4", "a.mkv", "a.ts", "a.h264", "a.mjpeg", "a.m3u8"]
)
def test_a_recording_gives_every_frame_and_ends(clips, monkeypatch, name, framing):
    monkeypatch.setattr(connections, "_PACE_WINDOW", 60)  # However busy the machine is.
    with serving(clips, framing) as server:
        assert numbers(f"{server.url}/{name}") == list(range(30))
    assert framing == "ranges" or server.requests.count(f"/{name}") == 1


def test_a_long_recording_of_unknown_length_is_not_held_whole(clips, monkeypatch):
    monkeypatch.setattr(connections, "_PACE_WINDOW", 60)
    monkeypatch.setattr(connections, "_LONGEST_BACKLOG", 2)
    data, seen = (clips / "a.ts").read_bytes(), threading.Event()

    def long(handler):
        handler.start(200)
        handler.wfile.write(4 * data)
        if seen.wait(60):
            handler.wfile.write(data)

    with serving(clips, routes={"/long": long}) as server:
        results = Scripted().stream(f"{server.url}/long", images=True)
        first = next(results)
        seen.set()
        assert [number_of(found.image) for found in (first, *results)] == 5 * list(range(30))


def test_a_recording_that_comes_as_slowly_as_live_video_still_ends(clips, monkeypatch):
    monkeypatch.setattr(connections.Connection, "is_recording", lambda _: False)
    with serving(clips, "close") as server:
        shown = [number_of(found.image) for found in stream(f"{server.url}/a.ts")]
    assert shown
    assert shown == sorted(set(shown))
    assert server.requests == ["/a.ts"] * 2


@pytest.mark.parametrize("multipart", [False, True])
def test_endless_motion_jpeg_is_video(tmp_path, multipart):
    def camera(handler):
        kind = "multipart/x-mixed-replace; boundary=x" if multipart else "image/jpeg"
        handler.start(200, {"Content-Type": kind})
        for number in range(2**12):
            jpeg = encoded(numbered(number), "JPEG")
            part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
            handler.wfile.write(part % (len(jpeg), jpeg) if multipart else jpeg)
            threading.Event().wait(0.005)

    with (
        serving(tmp_path, routes={"/video": camera}) as server,
        closing(Scripted().stream(f"{server.url}/video", images=True)) as results,
    ):
        first, second = islice(results, 2)
    assert number_of(first.image) < number_of(second.image)
    assert second.dropped is not None
    assert server.requests == ["/video"]


def test_a_transfer_that_breaks_off_is_an_error_and_not_damage(clips, capfd):
    data = (clips / "a.mkv").read_bytes()

    def breaks(handler):
        handler.start(200, {"Content-Length": len(data)})
        handler.wfile.write(data[:-2000])

    with (
        serving(clips, routes={"/a.mkv": breaks}) as server,
        pytest.raises(VideoError, match=f"stopped after {len(data) - 2000} of {len(data)} bytes"),
    ):
        stream(f"{server.url}/a.mkv")
    assert not capfd.readouterr().err


def is_logged_in(header, password):
    scheme, _, rest = header.partition(" ")
    if scheme != "Digest":
        return rest == base64.b64encode(f"gate:{password}".encode()).decode()

    def md5(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    given = parse_keqv_list(parse_http_list(rest))
    return given["response"] == md5(md5("gate", "cam", password), "n", md5("GET", given["uri"]))


@pytest.mark.parametrize("challenge", ['Basic realm="cam"', 'Digest realm="cam", nonce="n"'])
def test_a_login_is_given_to_a_server_that_asks_and_to_no_message(clips, challenge):
    def guarded(handler):
        if is_logged_in(handler.headers.get("Authorization", ""), "p@ss/SECRET"):
            handler.send_file("a.mkv")
        else:
            handler.start(401, {"WWW-Authenticate": challenge})

    with serving(clips, routes={"/a": guarded}) as server:
        url = server.url.replace("//", "//gate:{}@") + "/a"
        assert numbers(url.format("p@ss%2FSECRET")) == list(range(30))
        wrong = url.format("SECRET")
        with pytest.raises(VideoError, match="401") as caught:
            stream(wrong)
    assert "SECRET" not in "".join(traceback.format_exception(caught.value))


@pytest.fixture(scope="module")
def segments(tmp_path_factory):
    """A folder with 0.ts, 1.ts and 2.ts, of ten frames each."""
    folder = tmp_path_factory.mktemp("segments")
    whole = write_clip(folder / "whole.ts", 30, **{"x264-params": "keyint=10:scenecut=0"})
    with av.open(whole) as source:
        options = {"hls_time": "0.3", "hls_segment_filename": f"{folder}/%d.ts"}
        with av.open(folder / "made.m3u8", "w", container_options=options) as target:
            video = target.add_stream_from_template(source.streams.video[0])
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = video
                target.mux(packet)
    return folder


def playlist(path, *entries, end=True):
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1"]
    lines += [
        entry if entry.startswith("#EXT-X-KEY") else f"#EXTINF:0.4,\n{entry}" for entry in entries
    ]
    path.write_text("\n".join([*lines, "#EXT-X-ENDLIST\n" * end]))
    return path.name


@pytest.fixture
def trusted(tmp_path, monkeypatch):
    certificate = self_signed(tmp_path / "trusted.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    return certificate


def test_hls_over_https(segments, trusted, monkeypatch):
    with serving(segments, certificate=trusted) as server:
        assert numbers(f"{server.url}/made.m3u8") == list(range(30))
        monkeypatch.delenv("SSL_CERT_FILE")
        with pytest.raises(VideoError, match=r"not trusted .* SSL_CERT_FILE"):
            stream(f"{server.url}/made.m3u8")


@pytest.mark.parametrize("secure", [True, False])
@pytest.mark.parametrize("good", [[], ["0.ts", "1.ts"]])
def test_untrusted_segments_are_refused(segments, trusted, tmp_path, capfd, secure, good):
    certificate = self_signed(tmp_path / "other.pem") if secure else None
    with (
        serving(segments, certificate=trusted) as server,
        serving(segments, certificate=certificate) as other,
    ):
        name = playlist(segments / "mixed.m3u8", *good, *[f"{other.url}/2.ts"] * 2)
        with pytest.raises(VideoError, match="not trusted" if secure else "plain HTTP"):
            stream(f"{server.url}/{name}")
    assert other.requests == []
    assert not capfd.readouterr().err


def test_a_served_playlist_cannot_reach_local_files(segments):
    name = playlist(segments / "local.m3u8", f"file:{segments}/0.ts")
    with serving(segments) as server, pytest.raises(VideoError, match="not HTTP"):
        stream(f"{server.url}/{name}")


def test_playlists_may_be_redirected_nested_and_compressed(segments):
    def master(handler):
        handler.start(200, {"Content-Encoding": "gzip"})
        handler.wfile.write(gzip.compress(b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nlow\n"))

    routes = {
        "/watch": lambda handler: handler.start(302, {"Location": "/cdn/master"}),
        "/cdn/master": master,
        "/cdn/low": lambda handler: handler.start(302, {"Location": "/made.m3u8"}),
    }
    with serving(segments, routes=routes) as server:
        assert numbers(f"{server.url}/watch") == list(range(30))


def test_segments_may_be_byte_ranges_of_one_file(segments):
    parts = [(segments / f"{number}.ts").read_bytes() for number in range(3)]
    (segments / "one.ts").write_bytes(b"".join(parts))
    first, second, _ = map(len, parts)
    ranges = f"{first}@0", f"{second}@{first}"
    name = playlist(segments / "one.m3u8", *(f"#EXT-X-BYTERANGE:{each}\none.ts" for each in ranges))
    with serving(segments, "ranges") as server:
        assert numbers(f"{server.url}/{name}") == list(range(20))


def test_segments_may_be_encrypted(segments, trusted):
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    (segments / "key").write_bytes(key := bytes(range(16)))
    for number in range(3):
        data = (segments / f"{number}.ts").read_bytes()
        padding = 16 - len(data) % 16
        encryptor = Cipher(algorithms.AES(key), modes.CBC(number.to_bytes(16))).encryptor()
        (segments / f"e{number}.ts").write_bytes(
            encryptor.update(data + bytes([padding]) * padding)
        )
    entries = '#EXT-X-KEY:METHOD=AES-128,URI="key"', "e0.ts", "e1.ts", "e2.ts"
    name = playlist(segments / "e.m3u8", *entries)
    with serving(segments, certificate=trusted) as server:
        assert numbers(f"{server.url}/{name}") == list(range(30))


def test_a_missing_segment_is_skipped_and_reported(segments, caplog):
    name = playlist(segments / "gap.m3u8", "0.ts", "gone.ts", "2.ts")
    with serving(segments) as server:
        assert numbers(f"{server.url}/{name}") == [*range(10), *range(20, 30)]
    assert "skipped: the server answered 404" in caplog.text


def test_a_live_playlist_is_fetched_again_as_it_grows(segments, trusted):
    def growing(handler):
        known = 1 + handler.server.requests.count("/live")
        names = [f"{number}.ts" for number in range(3)][:known]
        handler.send_file(playlist(segments / "live.m3u8", *names, end=known > 3))

    with (
        serving(segments, certificate=trusted, routes={"/live": growing}) as server,
        closing(Scripted().stream(f"{server.url}/live", images=True, reconnect=0)) as results,
    ):
        found = next(found for found in results if number_of(found.image) >= 20)
    assert found.dropped is not None


def test_a_protocol_that_the_wheels_lack_is_named():
    if not any(Path(av.__file__).parent.with_name("av.libs").glob("libavformat*")):
        pytest.skip("PyAV is not from its Linux wheel, and may have SRT")
    with pytest.raises(VideoError, match="lacks the SRT protocol"):
        stream("srt://127.0.0.1:9")
