"""The command line: one module for each command.

Modules here import the detector, OpenCV and Rich inside functions, so that a command loads only
what it uses.
"""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterable
from importlib import import_module

import typer

from gpudetect.cli.console import BAD_USAGE, one_line_errors, say
from gpudetect.cli.signals import ending_on_signal
from gpudetect.cli.streams import guard_standard_streams
from gpudetect.io.errors import OutputError
from gpudetect.io.limit import pillow_limit

_COMMANDS = {
    "demo": "demo",
    "detect": "detect",
    "batch": "batch",
    "redact": "redact",
    "binarize": "binarize",
    "explain": "explain",
    "eval": "evaluate",
    "train": "train",
    "info": "info",
}
"""Each command's module, which has a function of the module's name."""


def application(commands: Iterable[str] = _COMMANDS) -> typer.Typer:
    """Build the Typer application, importing only these commands."""
    app = typer.Typer(
        help="Find text in photographs and video, on CUDA or on the CPU.",
        callback=lambda: None,  # Without one, a lone command would lose its name.
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in commands:
        module = import_module(f"{__name__}.{_COMMANDS[name]}")
        command = getattr(module, _COMMANDS[name])
        app.command(name)(one_line_errors()(pillow_limit()(command)))
    return app


def main() -> None:
    """Run the command that ``sys.argv`` names, and exit. Only that one is loaded."""
    named = [word for word in sys.argv[1:2] if word in _COMMANDS]
    guard_standard_streams()
    try:
        with ending_on_signal():
            application(named or _COMMANDS)(prog_name="gpudetect")
    except OutputError as error:  # From printing the help, which no command's handler sees.
        say(str(error))
        sys.exit(BAD_USAGE)
    finally:
        gc.freeze()  # Spares the exit a search for garbage through all that was imported.
