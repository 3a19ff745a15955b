"""``gpudetect binarize``."""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from typing import Annotated, Any, Literal

from PIL import Image
from typer import Argument, Option

from gpudetect.cli.console import say
from gpudetect.io import read_pages
from gpudetect.io.errors import OutputError
from gpudetect.io.outputs import Outputs

_FORMATS: dict[str, dict[str, Any]] = {
    ".png": {"format": "PNG"},
    ".tif": {"format": "TIFF", "compression": "group4", "save_all": True},
}
_FORMATS[".tiff"] = _FORMATS[".tif"]


def binarize(
    image: Annotated[Path, Argument(help="A page of dark ink on light paper.", readable=False)],
    output: Annotated[Path, Option("--output", "-o", help="The picture to write: PNG or TIFF.")],
    method: Annotated[
        Literal["tmms", "sauvola", "niblack"],
        Option(
            help="tmms (toggle mapping) compares each pixel with the darkest and lightest "
            "near it. sauvola and niblack threshold by the local mean and standard deviation."
        ),
    ] = "tmms",
    window: Annotated[
        int | None,
        Option(
            help="The local window's side in pixels, an odd number. Default: 7 for tmms, else 25."
        ),
    ] = None,
    k: Annotated[
        float | None,
        Option(help="For sauvola and niblack: the standard deviation's weight. Default: 0.2."),
    ] = None,
) -> None:
    """Make a document black and white, ready for OCR."""
    from gpudetect import binarize as methods

    if (form := _FORMATS.get(output.suffix.lower())) is None:
        raise OutputError(f"{output}: the name must end in {', '.join(_FORMATS)}")
    if k is not None and method == "tmms":
        raise ValueError("--k goes with --method sauvola or niblack")
    given = {name: value for name, value in (("window", window), ("k", k)) if value is not None}
    pages = []
    for frame, number in read_pages(image):
        if number and "save_all" not in form:
            raise OutputError(f"{output}: {image} has several pages, so write a .tif")
        found = getattr(methods, method)(frame.pixels, **given)
        pages.append(Image.fromarray(found >= 0 if method == "niblack" else ~found))
    with Outputs([image]).open(output) as file:
        encoded = BytesIO()  # Pillow reads back the TIFF pages that it writes.
        pages[0].save(encoded, append_images=pages[1:], **form)
        file.write(encoded.getbuffer())
    say(f"wrote {output}")
