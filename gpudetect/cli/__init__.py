"""The command line: one module for each command.

Modules here import the detector, OpenCV and Rich inside functions, so that a command loads only
what it uses.
"""

from __future__ import annotations

from collections.abc import Callable

import typer

from gpudetect.cli import batch, binarize, demo, detect, evaluate, explain, info, redact, train
from gpudetect.cli.console import one_line_errors

app = typer.Typer(
    help="Find text in photographs, on CUDA or on the CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "detect": detect.detect,
    "batch": batch.batch,
    "redact": redact.redact,
    "binarize": binarize.binarize,
    "explain": explain.explain,
    "eval": evaluate.evaluate,
    "train": train.train,
    "info": info.info,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(one_line_errors()(_command))


def main() -> None:
    """Run the command that ``sys.argv`` names, and exit."""
    app(prog_name="gpudetect")
