"""Single requests to web servers.

They use the session of fsspec's HTTP file system, and so its options. Its own methods will not do:
they re-quote URLs, take any answer for the range that was asked for, and report a server's faults
as missing files.
"""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import aiohttp
from fsspec.asyn import sync
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

from gpudetect.archives.items import MAX_BYTES
from gpudetect.archives.remote import Remote, Write
from gpudetect.io.errors import TooLargeError

_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=30, sock_read=60)
_DOWNLOAD_TIMEOUT = aiohttp.ClientTimeout(sock_connect=30, sock_read=60)
_RESERVED = "%:/?[]@!$&'()*+,;="
_LONE_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")


class Web(Remote):
    """HTTP and HTTPS."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        session = {"requote_redirect_url": False} | (options.get("client_kwargs") or {})
        self._http = HTTPFileSystem(**self._options | {"client_kwargs": session})
        self._own_timeout = "timeout" in session or "timeout" in options

    def is_folder(self, url: str) -> bool:
        """Return False if the URL exists, and raise an error if not."""
        self.size(url)
        return False

    def size(self, url: str) -> int | None:
        """Return a file's size, or None if the server ignores ranges or insists on compressing."""

        async def ask() -> int | None:
            # A signed URL is good for one method, so this is no HEAD.
            async with self._get(url, _range(0, 1), _TIMEOUT) as response:
                total = response.headers.get("Content-Range", "").rpartition("/")[2]
                encoded = response.headers.get("Content-Encoding", "identity") != "identity"
                return int(total) if total.isdecimal() and not encoded else None

        return sync(self._http.loop, ask)

    def read(self, url: str, start: int, size: int) -> bytes:
        """See `Remote.read`. If the server sends the whole file, the range is cut from it."""

        async def ask() -> bytes:
            async with self._get(url, _range(start, size), _TIMEOUT) as response:
                if response.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                    return b""
                skip = 0 if response.status == HTTPStatus.PARTIAL_CONTENT else start
                return await _read_body(response, skip, size)

        return sync(self._http.loop, ask)

    def fetch(self, url: str) -> bytes:
        """See `Remote.fetch`. Raises `TooLargeError` past `MAX_BYTES`, as for an endless stream."""

        async def ask() -> bytes:
            async with self._get(url, {}, _TIMEOUT) as response:
                if (response.content_length or 0) <= MAX_BYTES:
                    data = await _read_body(response, 0, MAX_BYTES + 1)
                    if len(data) <= MAX_BYTES:
                        return data
            raise TooLargeError(f"is over the limit of {MAX_BYTES // 2**30} GiB")

        return sync(self._http.loop, ask)

    def download(self, url: str, write: Write) -> None:
        """See `Remote.download`."""

        async def ask() -> None:
            async with self._get(url, {}, _DOWNLOAD_TIMEOUT) as response:
                async for chunk in response.content.iter_any():
                    write(chunk)

        sync(self._http.loop, ask)

    @asynccontextmanager
    async def _get(
        self, url: str, headers: dict[str, str], timeout: aiohttp.ClientTimeout
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        options = ({} if self._own_timeout else {"timeout": timeout}) | self._http.kwargs
        options["headers"] = {**options.get("headers", {}), **headers}
        session = await self._http.set_session()
        async with session.get(_as_written(url), **options) as response:
            if response.status == HTTPStatus.NOT_FOUND:
                raise FileNotFoundError(url)
            if not headers or response.status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                response.raise_for_status()
            yield response


def _range(start: int, size: int) -> dict[str, str]:
    """Return the headers that ask for part of a file. Compression would move its offsets."""
    return {"Range": f"bytes={start}-{start + size - 1}", "Accept-Encoding": "identity"}


async def _read_body(response: aiohttp.ClientResponse, skip: int, size: int) -> bytes:
    """Return up to ``size`` bytes, after the first ``skip``."""
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk[skip:]
        skip = max(skip - len(chunk), 0)
        if len(data) > size:
            del data[size:]
            break
    return bytes(data)


def _as_written(url: str) -> URL:
    """Quote what a URL may not hold, such as spaces, and leave its escapes alone.

    To a server or a signature, ``%2F`` and ``/`` differ.
    """
    parts = urlsplit(url)
    path = urljoin("http://host", f"/.{parts.path or '/'}").removeprefix("http://host")
    target = _LONE_PERCENT.sub("%25", path + (f"?{parts.query}" if parts.query else ""))
    origin = str(URL(f"{parts.scheme}://{parts.netloc}")).rstrip("/")
    return URL(origin + quote(target, _RESERVED, errors="surrogateescape"), encoded=True)
