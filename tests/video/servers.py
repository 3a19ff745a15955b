"""An HTTP or HTTPS server on 127.0.0.1, with the habits of real ones as options."""

import datetime as dt
import ipaddress
import re
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        server, self.close_connection = self.server, True
        server.requests.append(self.path)
        with suppress(OSError):
            if route := server.routes.get(self.path):
                route(self)
            else:
                self.send_file(unquote(self.path[1:]))

    def start(self, status, headers=()):
        self.send_response(status)
        for header in dict(headers).items():
            self.send_header(*header)
        self.end_headers()

    def send_file(self, name):
        if not (path := self.server.folder / name).is_file():
            return self.start(404)
        data, framing, status, headers = path.read_bytes(), self.server.framing, 200, {}
        if framing == "ranges":
            first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"]).groups()
            first, last = int(first), int(last or len(data) - 1)
            headers["Content-Range"] = f"bytes {first}-{last}/{len(data)}"
            data, status = data[first : last + 1], 206
        if framing == "chunked":
            headers["Transfer-Encoding"] = "chunked"
            data = b"%x\r\n%b\r\n0\r\n\r\n" % (len(data), data)
        elif framing != "close":
            headers["Content-Length"] = len(data)
        self.start(status, headers)
        return self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(folder, framing="length", certificate=None, routes=None):
    """Yield a server with its ``url`` and ``requests``.

    ``framing`` is ``length``, ``ranges``, ``chunked`` or ``close``. ``routes`` maps paths to
    functions of the handler.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}"
        server.folder, server.framing, server.routes = folder, framing, routes or {}
        server.requests = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def self_signed(path):
    """Write a key and a certificate for 127.0.0.1 to one file."""
    x509 = pytest.importorskip("cryptography.x509")
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    now, day = dt.datetime.now(dt.UTC), dt.timedelta(1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(address, critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + certificate.public_bytes(pem))
    return path
