"""``gpudetect train``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from gpudetect.cli import options
from gpudetect.cli.console import say, step_progress

if TYPE_CHECKING:
    from gpudetect.model import Model
    from gpudetect.training.driver import Source

Folders = list[Path] | None


def train(
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    datasets: Annotated[
        Folders,
        Argument(metavar="DATASET...", help="Labelled folders in which all text has a box."),
    ] = None,
    partial: Annotated[
        Folders,
        Option(metavar="DATASET", help="A labelled folder in which only some text has a box."),
    ] = None,
    loose: Annotated[
        Folders,
        Option(
            metavar="DATASET",
            help="Like --partial, with boxes larger than their text, such as whole plates.",
        ),
    ] = None,
    model: options.Model = None,
    fresh: Annotated[
        Literal["scene", "fabrizio", "zini"] | None,
        Option(help="Train this kind of model from scratch, instead of fine-tuning one."),
    ] = None,
    architecture: Annotated[
        Literal["single", "cascade", "pairs", "combined"] | None,
        Option(help="For --fresh zini: how its classifiers are arranged. Default: combined."),
    ] = None,
    kernel: Annotated[
        Literal["gaussian", "linear"] | None,
        Option(help="For --fresh zini: the classifiers' kernel. Default: gaussian."),
    ] = None,
    hit_rate: Annotated[
        float | None,
        Option(
            min=0.5,
            max=1,
            help="For --fresh zini: the fraction of characters that each layer must pass. "
            "Default: 0.995.",
        ),
    ] = None,
    fonts: Annotated[
        Folders,
        Option(metavar="DIR", help="Also train on synthetic text, in the fonts in this folder."),
    ] = None,
    views: Annotated[
        int, Option(min=0, help="The number of augmented copies of each photograph.")
    ] = 8,
    keep: Annotated[
        float,
        Option(
            min=0,
            max=1,
            help="Average the result with the starting weights, which get this share, "
            "to limit forgetting.",
        ),
    ] = 0,
    use_all: Annotated[
        bool,
        Option("--all", help="Train on every photograph: hold none out, and print no scores."),
    ] = False,
    seed: Annotated[int, Option(min=0, help="Seeds the augmentation and the held-out split.")] = 0,
) -> None:
    """Fine-tune or train a model on labelled photographs, and score it on a held-out fifth."""
    from gpudetect.evaluation.datasets import load_dataset
    from gpudetect.model import DEFAULT_MODEL, Model
    from gpudetect.training import driver
    from gpudetect.training.zini import Design

    if fresh and (model or keep):
        raise ValueError("--fresh starts from no model: leave out --model and --keep")
    if use_all and fresh == "scene":
        raise ValueError("a fresh scene is calibrated on held-out photographs: leave out --all")
    kinds = (datasets, (True, False)), (partial, (False, False)), (loose, (False, True))
    named = [(path, kind) for paths, kind in kinds for path in paths or ()]
    if not named:
        raise ValueError("name a labelled set to learn from")
    choices: dict[str, Any] = {"architecture": architecture, "kernel": kernel, "hit_rate": hit_rate}
    choices = {name: value for name, value in choices.items() if value}
    if choices and fresh != "zini":
        raise ValueError("--architecture, --kernel and --hit-rate go with --fresh zini")
    start = Design(**choices) if fresh == "zini" else fresh or Model.load(model or DEFAULT_MODEL)
    sources = [driver.Source(load_dataset(path), *kind) for path, kind in named]
    training, held_out = (sources, []) if use_all else driver.hold_out(sources, seed)
    inputs = [sample.image for source in sources for sample in source.samples]
    # The file is opened first, so that a bad destination is found before the work and not after.
    with options.protected_outputs(inputs, model).open(output) as file, step_progress() as progress:
        trained = driver.train(
            training,
            held_out,
            start,
            views=views,
            fonts=tuple(fonts or ()),
            seed=seed,
            progress=progress,
            keep=keep,
        )
        trained.save(file)
    say(f"wrote {output}")
    if use_all:
        return
    models = {"before": start, "after": trained} if isinstance(start, Model) else {"after": trained}
    _print_scores(
        {str(path): part for (path, _), part in zip(named, held_out, strict=True)}, models
    )


def _print_scores(held_out: dict[str, Source], models: dict[str, Model]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Table

    from gpudetect.detector import Detector
    from gpudetect.evaluation import metrics

    table = Table("held out from", "images", "metric (lines)", *models, box=SIMPLE_HEAD)
    for name, source in held_out.items():
        if not source.samples:
            say(f"{name}: too few images to hold any out")
            continue
        runs = [
            [(sample, Detector(model)(sample.image).quads) for sample in source.samples]
            for model in models.values()
        ]
        rows = {"boxes per image": [metrics.boxes_per_image(run) for run in runs]}
        if any(len(sample.quads) for sample in source.samples):
            scores = [metrics.coverage(run) for run in runs]
            rows["coverage recall"] = [score.recall for score in scores]
            if source.complete:
                rows["coverage precision"] = [score.precision for score in scores]
        for title, values in rows.items():
            table.add_row(name, str(len(source.samples)), title, *(f"{v:.3f}" for v in values))
    Console(markup=False, highlight=False).print(table)
