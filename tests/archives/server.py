"""A web server on 127.0.0.1 that fails on request. To an S3 client, /bucket/key is an object."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Answer(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple = ()


CUT = Answer(200, b"half", (("Content-Length", "8"),))


def s3_error(status, code):
    return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.s3 = {"key": "dummy-key", "secret": "dummy-secret", "endpoint_url": self.url}
        self.files, self.requests, self.ranges = {}, [], True
        self.fault = lambda path: None
        """Gives the answer to send in place of the file, if any."""

    def fail_first(self, *answers):
        waiting = iter(answers)
        self.fault = lambda path: next(waiting, None)

    def answer(self, path, wanted):
        self.requests.append(path)
        if fault := self.fault(path):
            return fault
        if (data := self.files.get(path)) is None:
            return s3_error(404, "NoSuchKey")
        if not (self.ranges and wanted):
            return Answer(200, data)
        start, end = map(int, re.findall(r"\d+", wanted))
        if not (part := data[start : end + 1]):
            return Answer(416, b"", (("Content-Range", f"bytes */{len(data)}"),))
        span = f"bytes {start}-{start + len(part) - 1}/{len(data)}"
        return Answer(206, part, (("Content-Range", span),))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.last_headers = self.headers
        status, body, headers = self.server.answer(self.path, self.headers["Range"])
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
