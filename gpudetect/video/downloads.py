"""Reading HTTP and HTTPS URLs as files.

FFmpeg's own client is not used. It hides the headers that tell a file from a live stream, and does
not apply our certificate settings to the segments of a playlist.
"""

from __future__ import annotations

import gzip
import os
import ssl
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse, InvalidURL
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from gpudetect.io.errors import VideoError

TIMEOUT = 10.0
"""Seconds without data after which a connection counts as broken."""

_SHORT_SEEK = 2**18
"""Reading through up to this many bytes is quicker than a new request."""
_URL_PUNCTUATION = "%/:=&?~#+!$,;'@()*[]"


class NotFoundError(VideoError):
    """A URL that its server does not have."""


class _RefusePlainHttp(request.BaseHandler):
    def http_open(self, _: request.Request) -> None:
        raise VideoError("it leads from HTTPS to plain HTTP, which cannot be trusted")


class Client:
    """Makes the requests for one source, which share its login and cookies.

    All are HTTP or HTTPS, and all are HTTPS if the source's own ``url`` is.

    Attributes:
        failed: Whether a request has failed while FFmpeg was reading. PyAV can pass on only one
            error, so from then on there is no more data.
    """

    def __init__(self, url: str) -> None:
        self.failed = False
        self._logins = request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = request.OpenerDirector()
        self._opener.addheaders = [("User-Agent", "gpudetect"), ("Accept", "*/*")]
        for handler in (
            _RefusePlainHttp() if url.startswith("https:") else request.HTTPHandler(),
            request.HTTPSHandler(context=ssl.create_default_context()),
            request.ProxyHandler(),
            request.HTTPCookieProcessor(),
            request.HTTPDigestAuthHandler(self._logins),
            request.HTTPBasicAuthHandler(self._logins),
            request.HTTPRedirectHandler(),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
        ):
            self._opener.add_handler(handler)

    def get(self, url: str, start: int, end: int | None) -> HTTPResponse:
        """Ask for a URL's bytes from ``start`` up to ``end``. Raises `VideoError`."""
        with _translate_http_errors():
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https"):
                raise VideoError("it leads to an address that is not HTTP or HTTPS")
            bare = parts._replace(
                netloc=parts.netloc.rpartition("@")[2],
                path=quote(parts.path, _URL_PUNCTUATION),
                query=quote(parts.query, _URL_PUNCTUATION),
            )
            if parts.username is not None:
                login = unquote(parts.username), unquote(parts.password or "")
                self._logins.add_password(None, f"{bare.scheme}://{bare.netloc}", *login)
            headers = {"Range": f"bytes={start}-{'' if end is None else end - 1}"}
            return self._opener.open(request.Request(bare.geturl(), None, headers), None, TIMEOUT)


class Download:
    """A URL's body as a binary file, or the part of it from ``start`` up to ``end``.

    Attributes:
        name: The URL that was asked for.
        location: The URL that answered, after any redirection.
        content_type: Such as ``video/mp4``.
        size: The number of bytes, if the server gives it.
    """

    def __init__(self, client: Client, url: str, start: int = 0, end: int | None = None) -> None:
        self.client, self.name, self._start, self._end = client, url, start, end
        self._position = self._received = 0
        self._peeked = bytearray()
        response = self._request(url)
        self.location, self.content_type = response.url, response.headers.get_content_type()
        self.size = response.length if self._body is response else None
        self._takes_ranges = response.status == 206

    def peek(self, count: int) -> bytes:
        """Return the first ``count`` bytes, or all if there are fewer, before any is read."""
        while (missing := count - len(self._peeked)) > 0:
            if not (more := self._receive(min(missing, _SHORT_SEEK))):
                break
            self._peeked += more
        return bytes(self._peeked[:count])

    def read(self, count: int = _SHORT_SEEK) -> bytes:
        """Return up to ``count`` bytes as soon as there are any, and none at the end."""
        if self.client.failed or (self.size is not None and self._position >= self.size):
            return b""
        try:
            peeked = self._peeked[self._position : self._position + count]
            data = bytes(peeked) or self._read_on(count)
        except VideoError:
            self.client.failed = True
            raise
        self._position += len(data)
        return data

    def seekable(self) -> bool:
        """Return whether the server sends parts on request."""
        return self._takes_ranges and self.size is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to a position. No request is made until it is read from."""
        self._position = offset + (0, self._position, self.size or 0)[whence]
        return self._position

    def tell(self) -> int:
        """Return the position."""
        return self._position

    def close(self) -> None:
        """Close the connection."""
        self._response.close()

    def _request(self, url: str) -> HTTPResponse:
        start = self._start + self._position
        response = self._response = self.client.get(url, start, self._end)
        if (start or self._end) and response.status != 206:
            response.close()
            raise VideoError("its server does not send parts of a file: download it first")
        compressed = response.headers.get("Content-Encoding") == "gzip"
        self._body = gzip.GzipFile(fileobj=response) if compressed else response
        self._received = self._position
        return response

    def _read_on(self, count: int) -> bytes:
        if not 0 <= self._position - self._received <= _SHORT_SEEK:
            self.close()
            self._request(self.location)
        while self._received < self._position and self._receive(self._position - self._received):
            pass
        return self._receive(count)

    def _receive(self, count: int) -> bytes:
        with _translate_http_errors():
            data = self._body.read1(count)
        self._received += len(data)
        if not data and self._received < (self.size or 0):
            raise VideoError(f"the server stopped after {self._received} of {self.size} bytes")
        return data


@contextmanager
def _translate_http_errors() -> Iterator[None]:
    """Turn any failure into `VideoError`, leaving out the URL, which may hold a password."""
    try:
        yield
    except VideoError:
        raise
    except HTTPError as error:
        error.close()
        kind = NotFoundError if error.code in (404, 410) else VideoError
        raise kind(f"the server answered {error.code} {error.reason}") from None
    except OSError as error:
        raise VideoError(_cause(error.reason if isinstance(error, URLError) else error)) from None
    except (InvalidURL, ValueError):
        raise VideoError("not a valid URL, or a kind of login that is not known") from None
    except (HTTPException, EOFError, zlib.error):
        raise VideoError("the server's answer is broken or incomplete") from None


def _cause(error: BaseException | str) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"a certificate is not trusted ({error.verify_message}): "
            "if it is the server's own, name it in SSL_CERT_FILE"
        )
    if isinstance(error, TimeoutError):
        return f"no answer for {TIMEOUT:g} seconds"
    return getattr(error, "strerror", None) or str(error)
