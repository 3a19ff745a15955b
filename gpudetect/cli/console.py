"""Messages, progress and exit statuses. All of it goes to standard error."""

from __future__ import annotations

import logging
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

import typer
from PIL import Image

from gpudetect.backend import BackendError
from gpudetect.io import ImageError
from gpudetect.io.names import printable

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

INPUT_FAILED, BAD_USAGE = 1, 2
SIGNAL_EXIT_BASE = 128
"""A command that a signal ends exits with this plus the signal's number, as in a shell."""


def say(message: str) -> None:
    """Print a one-line message to standard error."""
    # In one write, so that the messages of two threads do not share a line.
    print(f"gpudetect: {printable(message)}\n", end="", file=sys.stderr)


def progress(items: Iterable[T], total: int, label: str, *, shown: bool = True) -> Iterator[T]:
    """Yield the items, with a progress bar on a terminal if there are several."""
    if not (shown and total > 1 and sys.stderr.isatty()):
        yield from items
        return
    with new_bar() as bar:
        yield from bar.track(items, total, description=label)


@contextmanager
def step_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield a callback (step, done, total) that shows a bar, and a line as each step ends."""
    with new_bar() as bar:
        task = bar.add_task("starting")

        def report(step: str, done: int, total: int) -> None:
            bar.update(task, description=step, completed=done, total=total)
            if done == total:
                say(f"{step}: {total} done")
                bar.reset(task)

        yield report


def new_bar(*extra: str) -> Progress:
    """Return a progress bar, with ``extra`` columns in Rich's template language."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), *(extra or [MofNCompleteColumn()])
    console = Console(stderr=True, soft_wrap=True)
    return Progress(*columns, console=console, transient=True, redirect_stdout=False)


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Show logs and errors as single lines, and exit with the status that an error calls for.

    The library raises `ValueError` and its subclasses for bad options, models, labels and
    destinations.
    """
    log, handler = logging.getLogger("gpudetect"), _MessageHandler()
    log.addHandler(handler)
    if sys.stderr.isatty():
        log.setLevel(logging.INFO)
    # Pillow warns of flaws in metadata, and logs the faults that it then raises.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    # Such an image is far over our limit. As an error, the warning stops Pillow from allocating it.
    warnings.filterwarnings("error", category=Image.DecompressionBombWarning)
    logging.getLogger("PIL").addHandler(logging.NullHandler())
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly.
    except (ImageError, OSError) as error:
        say(str(error))
        raise typer.Exit(INPUT_FAILED) from error
    except (ValueError, BackendError) as error:
        say(str(error))
        raise typer.Exit(BAD_USAGE) from error
    finally:
        log.removeHandler(handler)
