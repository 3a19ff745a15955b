"""Canonical forms of paths and URLs, and the names that records give them."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path

PIPES = "/dev/stdin", "/dev/fd/"
"""How the paths of a shell's pipes start. They are not resolved, as that differs in each run."""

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
    """Return whether ``path`` is a URL, which is opened through fsspec."""
    return bool(_URL.match(path))


def without_query(location: str) -> str:
    """Return a web URL up to its question mark, and any other location whole."""
    return location.partition("?")[0] if location.startswith(("http://", "https://")) else location


def strip_credentials(url: str) -> str:
    """Return the URL without its login and its signature parameters.

    The rest of an HTTP query may tell images apart, but may be secret, so it is replaced by a hash.
    """
    url = _LOGIN.sub("", url)
    if not (web := _WEB.fullmatch(url)):
        return url
    query = "&".join(part for part in web["query"].split("&") if not _SIGNATURE.match(part))
    digest = hashlib.sha256(query.encode(errors="surrogatepass")).hexdigest()[:24]
    return web["scheme"] + web["rest"] + (f"?{digest}" if query else "")


def canonical_location(path: str) -> str:
    """Return a URL unchanged, or an absolute path with symbolic links to folders resolved.

    A link to a file is not resolved, so it stays an input of its own.
    """
    path = path.removeprefix("file://")
    if is_url(path) or path.startswith(PIPES):
        return path
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path)
    return str(Path(os.path.realpath(folder), name))


def source_name(location: str, base: str | None) -> str:
    """Return a location's ``source`` in records.

    That is a URL without credentials, or a path, which is relative to ``base`` if it lies under it.
    """
    if is_url(location):
        return strip_credentials(location).rstrip("/")
    if base is None:
        return location
    return "." if location == base else location.removeprefix(base.rstrip(os.sep) + os.sep)
