"""One location for each file however it is spelt, and one name for it without credentials."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

PIPES = "/dev/stdin", "/dev/fd/"
"""How a shell names them. Resolved, they would differ in each run."""

_URL = re.compile(r"([a-z0-9]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
# A password may hold a slash, so it is told from a port by its digits.
_LOGIN = re.compile(r"(?<=://)[^/:\[]*:(?!\d*(/|$))[^@]*@([^/@]*@)*")
_WEB = re.compile(r"(?is)(?P<scheme>(\w+::)*https?://)([^/?]*@)?(?P<rest>[^?]*)\??(?P<query>.*)")
_SIGNATURE = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|awsaccesskeyid|googleaccessid|key-pair-id|policy|signature"
    r"|expires|sig|s[eprtv]|spr|sk(oid|tid|[estv]))=",
    re.IGNORECASE,
)


def is_url(path: str) -> bool:
    """Whether fsspec is needed to reach it."""
    return bool(_URL.match(path))


def public(url: str) -> str:
    """The URL without a login or a signature.

    The rest of a web query may tell images apart, and may be secret, so it becomes a digest.
    """
    url = _LOGIN.sub("", url)
    if not (web := _WEB.fullmatch(url)):
        return url
    query = "&".join(part for part in web["query"].split("&") if not _SIGNATURE.match(part))
    digest = hashlib.sha256(query.encode(errors="surrogatepass")).hexdigest()[:24]
    return web["scheme"] + web["rest"] + (f"?{digest}" if query else "")


def locate(path: str) -> str:
    """A URL as it is, or else the absolute path, with the links among its folders resolved.

    A link to a file stays an input of its own.
    """
    path = path.removeprefix("file://")
    if is_url(path) or path.startswith(PIPES):
        return path
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return str(Path(os.path.realpath(folder), name))


def name_of(location: str, base: str | None) -> str:
    """What records call a location: its path within the folder ``base``, or else all of it."""
    if is_url(location):
        return public(location).rstrip("/")
    if base is None:
        return location
    return "." if location == base else location.removeprefix(base.rstrip(os.sep) + os.sep)
