"""A camera: ``python -m tests.video.broadcast URL WIDTH HEIGHT`` sends numbered frames for ever.

It serves HTTP itself, and publishes RTSP to a server. It prints each number as it is sent.
"""

import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from urllib.parse import urlsplit

import av

from tests.video.clips import numbered

RATE = 100


def send(container, size):
    stream = container.add_stream("libx264", RATE, {"tune": "zerolatency", "g": "5"})
    stream.codec_context.width, stream.codec_context.height = size
    for number in count():
        container.mux(stream.encode(av.VideoFrame.from_ndarray(numbered(number, size), "rgb24")))
        print(number, flush=True)
        time.sleep(1 / RATE)


def main(url, *size):
    size = tuple(map(int, size))
    if url.startswith("rtsp"):
        send(av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}), size)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            send(av.open(self.wfile, "w", "mpegts", container_options={"flush_packets": "1"}), size)

    server = HTTPServer(("127.0.0.1", urlsplit(url).port), Handler)
    print(-1, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
