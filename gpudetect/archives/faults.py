"""Telling the faults of a storage service from those of an input, and outlasting the former."""

from __future__ import annotations

import errno
import math
import random
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from enum import IntEnum
from http import HTTPStatus
from typing import TypeVar

from gpudetect.backend import BackendError
from gpudetect.io.errors import TooLargeError

T = TypeVar("T")

BACKOFF_SECONDS = 0.5, 1.0, 2.0, 4.0, 8.0, 16.0
"""The least wait before each retry of a request."""

_MAX_RETRY_AFTER = 300.0
_FAULTS_BEFORE_SKIPPING = 3
_BUSY = HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS
_ABSENT = HTTPStatus.NOT_FOUND, HTTPStatus.GONE
_MOUNT_FAULTS = (
    *(errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.ETIMEDOUT, errno.EHOSTDOWN),
    *(errno.EHOSTUNREACH, errno.ECONNABORTED, errno.EMFILE, errno.ENFILE),
)
"""What a network file system that has lost its server reports, or a machine out of handles."""


class Cause(IntEnum):
    """What a failure is due to. Only that of an `INPUT` outlasts the run."""

    INPUT = 0
    """The input is missing or damaged."""
    REFUSAL = 1
    """The service will not give it, as when its URL has expired. Waiting does not help."""
    SERVER_ERROR = 2
    """HTTP status 500, which may concern this input or all of them."""
    OUTAGE = 3
    """The service is down or overloaded."""


class RequestError(Exception):
    """A request that failed through no fault of its input. ``error`` is the library's own.

    It is not an `OSError`, which `zipfile` would take for damage.
    """

    def __init__(self, cause: Cause, error: Exception) -> None:
        super().__init__(cause, error)
        self.cause, self.error = cause, error


class FatalStorageError(BackendError):
    """A fault that every later input would meet too, and that therefore stops the run."""


def cause_of(error: BaseException) -> Cause:
    """Return the cause of an error that reading an input raised, through `Storage` or a decoder."""
    for each in error_chain(error):
        if isinstance(each, RequestError):
            return each.cause
        if isinstance(each, OSError) and each.errno in _MOUNT_FAULTS:
            return Cause.REFUSAL
    return Cause.INPUT


def error_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error and those that it was raised from."""
    while error is not None:
        yield error
        error = error.__cause__


def service_of(url: str) -> str:
    """Return a URL's scheme and its host or bucket."""
    return "/".join(url.split("/")[:3])


class Retrier:
    """Retries requests with exponential back-off, and honours ``Retry-After``.

    A service at which several requests in a row have used up their retries counts as down. Only a
    falling share of requests is then sent to it, once each, until one is answered. The others fail
    at once. That share is random, so that bad inputs cannot always hide the same good ones.
    """

    def __init__(self, backoff: tuple[float, ...]) -> None:
        self._backoff = backoff
        self._faults: Counter[str] = Counter()
        """By service, the requests that have failed since its last answer."""
        self._last_fault: dict[str, tuple[Cause, Exception]] = {}
        self._not_before: dict[str, float] = {}
        """By service, the time that its last ``Retry-After`` named."""

    def call(self, url: str, request: Callable[[], T]) -> T:
        """Return ``request()``, which asks for ``url``.

        Raises `RequestError`, unless the input is at fault or the error is no request's.
        """
        service = service_of(url)
        waits: Iterator[float] = iter(self._backoff)
        if (faults := self._faults[service]) >= _FAULTS_BEFORE_SKIPPING:
            waits = iter(())
            if random.random() > _FAULTS_BEFORE_SKIPPING / faults:
                raise self._give_up(service)
        while True:
            pause = self._not_before.get(service, -math.inf) - time.monotonic()
            if pause > _MAX_RETRY_AFTER:
                raise self._give_up(service)
            time.sleep(max(pause, 0))
            try:
                answer = request()
            except (ImportError, MemoryError, FatalStorageError):
                raise
            except Exception as error:  # Each store has exceptions of its own.
                self._note_failure(service, error)
            else:
                self._faults.pop(service, None)
                return answer
            if (wait := next(waits, None)) is None:
                raise self._give_up(service)
            time.sleep(wait * random.uniform(1, 1.5))

    def _note_failure(self, service: str, error: Exception) -> None:
        """Remember a failure that a retry may mend, and raise any other."""
        status, headers = _response(error)
        cause = _diagnose(error, status)
        if cause <= Cause.REFUSAL:
            self._faults.pop(service, None)
            if cause == Cause.INPUT:
                raise error
            raise RequestError(cause, error)
        self._last_fault[service] = cause, error.with_traceback(None)
        if seconds := _retry_after(headers):
            self._not_before[service] = time.monotonic() + seconds

    def _give_up(self, service: str) -> RequestError:
        self._faults[service] += 1
        return RequestError(*self._last_fault[service])


def _response(error: BaseException) -> tuple[int | None, Mapping[str, str]]:
    """Return the HTTP status and the headers of the response that an error reports, if any."""
    for each in error_chain(error):
        response = getattr(each, "response", None)
        if isinstance(response, dict) and (boto := response.get("ResponseMetadata")):
            return boto.get("HTTPStatusCode"), boto.get("HTTPHeaders", {})
    for name in ("status", "status_code", "code"):  # Of aiohttp, Azure and gcsfs.
        if isinstance(status := getattr(error, name, None), int):
            return status, getattr(error, "headers", None) or {}
    return None, {}


def _diagnose(error: Exception, status: int | None) -> Cause:
    if status is None:
        if isinstance(error, FileNotFoundError | IsADirectoryError | TooLargeError):
            return Cause.INPUT
        return Cause.REFUSAL if any(map(_is_hopeless, error_chain(error))) else Cause.OUTAGE
    if status in _ABSENT:
        return Cause.INPUT
    if status == HTTPStatus.INTERNAL_SERVER_ERROR:
        return Cause.SERVER_ERROR
    down = status > HTTPStatus.NOT_IMPLEMENTED or status in _BUSY
    return Cause.OUTAGE if down else Cause.REFUSAL


def _is_hopeless(error: BaseException) -> bool:
    """Whether this is a bad URL, option or certificate, or a host that does not exist."""
    if isinstance(error, socket.gaierror):
        return error.errno != socket.EAI_AGAIN
    return isinstance(error, PermissionError | ValueError | TypeError | NotImplementedError)


def _retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds that ``Retry-After`` asks for, as a number or a date, or else 0."""
    value = headers.get("retry-after", "").strip()
    if value.isdecimal():
        return float(value)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(value):
            return mktime_tz(date) - time.time()
    return 0
