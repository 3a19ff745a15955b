"""`gpudetect.batch`: detecting the text in an archive, and writing the results to shards."""

from __future__ import annotations

import hashlib
import os
import socket
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np

from gpudetect.archives.backlog import Backlog
from gpudetect.archives.cluster import connect, local_cluster
from gpudetect.archives.extras import require
from gpudetect.archives.job import Job
from gpudetect.archives.locations import canonical_location, is_url, source_name
from gpudetect.archives.members import SequentialTarReader
from gpudetect.archives.shards import ShardFormat
from gpudetect.archives.sources import SourceLister, is_image_or_archive, is_relative_source
from gpudetect.archives.storage import Storage, describe_error
from gpudetect.archives.store import open_store
from gpudetect.detections import Level, check_level
from gpudetect.detector import Detector
from gpudetect.io.pdf.units import check_dpi
from gpudetect.io.roi import Roi, check_roi

if TYPE_CHECKING:
    from distributed import Client

Source = str | os.PathLike[str]

_MAX_TIMEOUT = 86_400


class Summary(NamedTuple):
    """The counts of an output folder, over this run and earlier ones."""

    images: int
    """Each page of a file counts as one."""
    with_text: int
    failed: int
    new: int
    """The number of inputs that this run processed."""


def batch(
    source: Source | Iterable[Source],
    output: Source,
    detector: Detector | None = None,
    *,
    level: Level = "line",
    roi: Roi | None = None,
    dpi: float | None = None,
    format: ShardFormat = "jsonl",  # noqa: A002
    workers: int | None = None,
    scheduler: str | Client | None = None,
    retry_errors: bool = False,
    timeout: float = 120,
    storage_options: Mapping[str, Any] | None = None,
    progress: Callable[[int, int | None], None] = lambda _done, _total: None,
) -> Summary:
    """Search every image of an archive, and write the records to shards. A second call resumes.

    Args:
        source: A folder, a list file, a tar or a zip, by its path or URL; or several.
        output: The folder for the results.
        detector: The model, backend and settings. The default is ``Detector()``.
        level: ``line``, ``word`` or ``char``.
        roi: The part of each image to search, (left, top, right, bottom).
        dpi: The resolution for PDF pages. The default is 200, and for a scanned page its own.
        format: ``jsonl`` or ``parquet``.
        workers: Processes to start. The default is one per GPU, or else one per core.
        scheduler: The address or the client of a Dask cluster to use instead.
        retry_errors: Whether to try again the inputs that failed in earlier runs. Those that a
            service failed to deliver are tried again in any case.
        timeout: The seconds that one page may take to decode, before its file is an error.
        storage_options: What fsspec needs to open the URLs.
        progress: Called often with the inputs done in this run, and their total or else None.

    Raises:
        ValueError: An argument, a source or the output cannot be used, or the disk is full.
        BackendError: The workers cannot start or cannot go on, or a storage service is down.
        ImportError: An extra is not installed.

    >>> batch("photos", "results", level="word").with_text  # doctest: +SKIP
    """
    _check_arguments(os.fspath(output), level, roi, format, workers, scheduler, timeout)
    check_dpi(dpi)
    given = [os.fspath(s) for s in ([source] if isinstance(source, str | os.PathLike) else source)]
    storage, detector = Storage(storage_options), detector or Detector()
    locations = [*map(canonical_location, given)]
    shared = _check_sources(given, locations, storage)
    options = {"level": level, "roi": roi, "dpi": dpi, "format": format}
    job = _new_job(given, locations, detector, options)

    with ExitStack() as stack:
        store = stack.enter_context(open_store(Path(output), job, locations))
        backend = detector.backend_name
        cluster = local_cluster(backend, workers) if scheduler is None else connect(scheduler)
        client = stack.enter_context(cluster)

        # These import Dask, which takes a while: a local cluster has been starting meanwhile.
        from gpudetect.archives.dispatch import Dispatcher
        from gpudetect.archives.listing import start_listing
        from gpudetect.archives.pool import open_pool
        from gpudetect.archives.worker import DetectorPlugin

        plugin = DetectorPlugin(detector, level, roi, storage, timeout, dpi)
        pool = stack.enter_context(open_pool(client, plugin, _plugin_name(store.folder)))
        pool.probe(shared)
        store.delete_errors(lasting=retry_errors)

        sources = SourceLister(storage, store.job.home, store.job.relative)
        backlog = stack.enter_context(closing(Backlog(store.index.__contains__)))
        items = chain.from_iterable(map(sources.items, locations))
        tars = stack.enter_context(closing(SequentialTarReader(storage)))
        dispatch = Dispatcher(pool, backlog, tars, store, timeout)
        # Results are written before the cluster is waited for.
        stack.callback(store.flush)
        dispatch.run(start_listing(items, backlog, pool, storage, store.note_listed), progress)
        store.flush()
        store.drop_outdated_errors()
        if not backlog.listed:
            raise ValueError(f"{', '.join(job.sources[:3])}: no images were found")
        return Summary(*store.index.totals(), dispatch.done)


def _check_arguments(
    output: str,
    level: str,
    roi: Roi | None,
    form: str,
    workers: int | None,
    scheduler: object,
    timeout: float,
) -> None:
    check_level(level)
    check_roi(roi)
    if form not in get_args(ShardFormat):
        raise ValueError(f"format must be jsonl or parquet, not {form!r}")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}")
    if workers is not None and scheduler is not None:
        raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")
    if not 0 < timeout <= _MAX_TIMEOUT:
        raise ValueError(
            f"timeout must be above 0 and at most {_MAX_TIMEOUT} seconds, not {timeout}"
        )
    if is_url(output) or not output:
        raise ValueError("the output must be a folder on a disk, local or mounted")
    require("dask", "batch")
    if form == "parquet":
        require("parquet", "Parquet")


def _check_sources(given: list[str], locations: list[str], storage: Storage) -> str | None:
    """Raise `ValueError` if a source is missing.

    Returns the first source that workers will read themselves, or None if all are list files.
    """
    if not given or "" in given:
        raise ValueError("a source is needed")
    shared = None
    for spelling, location in zip(given, locations, strict=True):
        try:
            if storage.is_folder(location) or is_image_or_archive(location):
                shared = shared or location
        except Exception as error:  # Each store has exceptions of its own.
            raise ValueError(
                f"{source_name(spelling, None)}: {describe_error(error, location)}"
            ) from None
    return shared


def _new_job(
    given: list[str], locations: list[str], detector: Detector, options: dict[str, Any]
) -> Job:
    settings = {
        "model": detector.model.fingerprint(),
        "threshold": detector.threshold,
        "gamma": detector.gamma,
        "heights": detector.heights,
    }
    home, relative = os.path.realpath("."), is_relative_source(given[0])
    names = [source_name(location, home if relative else None) for location in locations]
    plain = {name: np.asarray(value).tolist() for name, value in (settings | options).items()}
    return Job(plain, home, relative, names)


def _plugin_name(output: Path) -> str:
    """Return a name that is the same for each run of a job, and differs between jobs."""
    place = os.fsencode(f"{socket.gethostname()}:{output.resolve()}")
    return f"gpudetect-{hashlib.sha256(place).hexdigest()[:16]}"
