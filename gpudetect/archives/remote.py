"""Single requests to remote stores, through fsspec. `Storage` retries them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gpudetect.archives.extras import require
from gpudetect.archives.faults import FatalStorageError, error_chain

Files = list[tuple[str, int]]
"""Paths below a folder, with their sizes."""
Write = Callable[[bytes], object]

_BAD_CREDENTIALS = {
    *("ExpiredToken", "InvalidToken", "TokenRefreshRequired", "InvalidAccessKeyId"),
    *("SignatureDoesNotMatch", "RequestTimeTooSkewed"),
}
"""S3's error codes that concern the caller, whatever object was asked for."""


class Remote:
    """Any store that fsspec knows. ``options`` are fsspec's."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        # A kept listing would grow with the archive, and hide the files that were added since.
        self._options = {"use_listings_cache": False, **options}

    def is_folder(self, url: str) -> bool:
        """Return whether the URL is a folder. Raises `OSError` if it does not exist."""
        with self._locate(url) as (filesystem, key):
            return bool(filesystem.info(key)["type"] == "directory")

    def size(self, url: str) -> int | None:
        """Return a file's size, or None if it can only be read whole."""
        with self._locate(url) as (filesystem, key):
            return filesystem.size(key)

    def read(self, url: str, start: int, size: int) -> bytes:
        """Return ``size`` bytes from the offset ``start``."""
        with self._locate(url) as (filesystem, key):
            return filesystem.cat_file(key, start=start, end=start + size)

    def fetch(self, url: str) -> bytes:
        """Return all the bytes of an image."""
        with self._locate(url) as (filesystem, key):
            return filesystem.cat_file(key)

    def download(self, url: str, write: Write) -> None:
        """Pass all the bytes of a file that has no `size` to ``write``."""
        write(self.fetch(url))

    def list_page(self, url: str, cursor: Any) -> tuple[Files, Any]:
        """Return some files under a folder, and the cursor of the next ones.

        The cursor is None for the first page, and after the last. Here a page is one subfolder.
        """
        with self._locate(url) as (filesystem, root):
            *waiting, folder = cursor or [root]
            parent, folders, found = next(filesystem.walk(folder, detail=True, on_error="raise"))
        below = parent.removeprefix(root.rstrip("/")).strip("/")
        files = [(f"{below}/{name}".lstrip("/"), at["size"] or 0) for name, at in found.items()]
        return files, waiting + [at["name"].rstrip("/") for at in folders.values()] or None

    @contextmanager
    def _locate(self, url: str) -> Iterator[tuple[Any, str]]:
        """Yield a URL's file system, and its path there."""
        import fsspec

        yield fsspec.url_to_fs(url, **self._options)


class S3(Remote):
    """Amazon's S3, and the stores that speak its protocol."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        import fsspec

        require("s3", "S3")
        super().__init__(options)
        ours = {
            # To read an object in several parts at once, s3fs would spend a request on its size.
            "max_concurrency": 1,
            # An instance that an earlier run left in this process may hold expired credentials.
            "skip_instance_cache": True,
        }
        # The retries of botocore and s3fs would multiply ours, and they ignore Retry-After.
        config = {"retries": {"total_max_attempts": 1}} | (options.get("config_kwargs") or {})
        self._s3 = fsspec.filesystem("s3", **ours | self._options | {"config_kwargs": config})
        self._s3.retries = 1

    def list_page(self, url: str, cursor: Any) -> tuple[Files, Any]:
        """See `Remote.list_page`. fsspec would hold a whole folder, of perhaps millions of keys."""
        with self._locate(url) as (s3, root):
            bucket, _, folder = root.strip("/").partition("/")
            prefix = f"{folder}/" if folder else ""
            request = {"Bucket": bucket, "Prefix": prefix, **s3.req_kw}
            request |= {"ContinuationToken": cursor} if cursor else {}
            page = s3.call_s3("list_objects_v2", **request)
        files = [(at["Key"].removeprefix(prefix), at["Size"]) for at in page.get("Contents", ())]
        return files, page["NextContinuationToken"] if page.get("IsTruncated") else None

    @contextmanager
    def _locate(self, url: str) -> Iterator[tuple[Any, str]]:
        try:
            yield self._s3, url.partition("://")[2]
        except Exception as error:
            if reason := _credentials_fault(error):
                raise FatalStorageError(
                    f"S3's credentials are missing, wrong or expired ({reason}): "
                    "renew them, and run again to resume"
                ) from None
            raise


def _credentials_fault(error: Exception) -> str | None:
    """Return the name of what is wrong with the credentials, if that is what the error says."""
    from botocore import exceptions as boto  # type: ignore[import-untyped]

    missing = (
        *(boto.NoCredentialsError, boto.PartialCredentialsError, boto.ProfileNotFound),
        *(boto.CredentialRetrievalError, boto.TokenRetrievalError, boto.SSOError),
    )
    for each in error_chain(error):
        if isinstance(each, missing):
            return type(each).__name__
        code = isinstance(each, boto.ClientError) and each.response.get("Error", {}).get("Code")
        if code in _BAD_CREDENTIALS:
            return str(code)
    return None
