"""``gpudetect batch``."""

from __future__ import annotations

import logging
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import INPUT_FAILED, SIGNAL_EXIT_BASE, say
from gpudetect.detections import Level


def batch(
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...", help="Paths or URLs of folders, tars, zips or lists of files."
        ),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="DIR", help="The folder for the results.")
    ],
    workers: Annotated[
        int | None,
        Option(metavar="N", help="Worker processes. Default: one per GPU, or else one per core."),
    ] = None,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Run on this Dask cluster instead of local workers."),
    ] = None,
    form: Annotated[
        Literal["jsonl", "parquet"], Option("--format", "-f", help="The results' file format.")
    ] = "jsonl",
    retry_errors: Annotated[
        bool, Option("--retry-errors", help="Try again the inputs that failed in earlier runs.")
    ] = False,
    timeout: Annotated[
        float,
        Option(metavar="SECONDS", help="A file is an error if a page takes longer to decode."),
    ] = 120,
    model: options.Model = None,
    backend: options.Backend = "auto",
    level: Annotated[
        Level, Option(help="Whether each box is a line, a word or a character.")
    ] = "line",
    threshold: options.Threshold = None,
    gamma: options.Gamma = None,
    heights: options.Heights = None,
    roi: options.Roi = None,
    dpi: options.Dpi = None,
) -> None:
    """Find the text in a large archive, on every core, GPU or machine. Run it again to resume."""
    from gpudetect.archives import run

    # Only the workers open the backend: this machine may have none of their GPUs.
    detector = options.new_detector(model, backend, threshold, gamma, heights)
    # Dask logs a traceback when it loses its scheduler, which we report in a line of our own.
    logging.getLogger("distributed.client").addFilter(_has_no_traceback)
    try:
        with _progress_bar() as progress:
            summary = run.batch(
                sources,
                output,
                detector,
                level=level,
                roi=roi,
                dpi=dpi,
                format=form,
                workers=workers,
                scheduler=scheduler,
                retry_errors=retry_errors,
                timeout=timeout,
                progress=progress,
            )
    except ImportError as error:
        raise ValueError(str(error)) from error
    except KeyboardInterrupt:
        say("interrupted: run the same command again to resume")
        raise typer.Exit(SIGNAL_EXIT_BASE + signal.SIGINT) from None
    images, with_text, failed, new = summary
    say(f"{images} images, {with_text} with text, {failed} failed; {new} inputs done in this run")
    if failed:
        say(f"the failures are in {output}/errors-*.{form}, and --retry-errors tries them again")
        if any(Path(output).glob("errors-temporary-*")):
            say("a service is at fault for some of them, and a plain rerun tries those again")
        raise typer.Exit(INPUT_FAILED)


def _has_no_traceback(record: logging.LogRecord) -> bool:
    return not record.exc_info


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int | None], None]]:
    """Yield a callback that shows the count, the rate and, once all is listed, the time left."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True, soft_wrap=True)
    columns = BarColumn(), MofNCompleteColumn(), "{task.fields[rate]}", TimeRemainingColumn()
    hidden = not sys.stderr.isatty()
    with Progress(
        "Detecting", *columns, console=console, transient=True, disable=hidden, refresh_per_second=2
    ) as bar:
        task = bar.add_task("", total=None, rate="")

        def report(done: int, total: int | None) -> None:
            speed = bar.tasks[0].speed
            bar.update(task, completed=done, total=total, rate=f"{speed:,.1f}/s" if speed else "")

        yield report
