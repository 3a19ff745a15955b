"""XML labels: ICDAR 2003's tag sets and Pascal VOC."""

from __future__ import annotations

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from gpudetect.evaluation.labels.boxes import (
    DONT_CARE,
    Box,
    LabelError,
    Labels,
    errors_at,
    quad_from_edges,
    quad_from_size,
)


def read_xml(path: Path) -> list[Labels]:
    """Return the labels in a file, or an empty list if it is some other kind of XML."""
    root, places = _parse(path)
    if root.tag == "annotation":
        boxes = []
        for element in root.iterfind("object"):
            with errors_at(places[element]):
                boxes.append(_voc_box(element))
        # The name inside goes stale when files are renamed, so the file's own name rules.
        return [Labels(path, path.stem, boxes)]
    labels = []
    for image in root.iterfind("image") if root.tag == "tagset" else ():
        boxes = []
        for element in image.iterfind("taggedRectangles/taggedRectangle"):
            with errors_at(places[element]):
                quad = quad_from_size(
                    *(element.attrib[name] for name in ("x", "y", "width", "height"))
                )
                text = element.findtext("tag", "").strip()
                boxes.append(Box(quad, text, text == DONT_CARE))
        with errors_at(places[image]):
            labels.append(Labels(path, _field(image, "imageName"), boxes))
    return labels


def _voc_box(element: Element) -> Box:
    quad = quad_from_edges(
        *(_field(element, f"bndbox/{n}") for n in ("xmin", "ymin", "xmax", "ymax"))
    )
    text = element.findtext("name", "").strip()
    difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
    return Box(quad, text, difficult or text == DONT_CARE)


def _field(element: Element, name: str) -> str:
    if (text := element.findtext(name)) is None:
        raise KeyError(name)
    return text.strip()


def _parse(path: Path) -> tuple[Element, dict[Element, str]]:
    """Return the root element, and each element's ``file:line``."""
    parser, builder, places = expat.ParserCreate(), TreeBuilder(), {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        places[builder.start(tag, attributes)] = f"{path}:{parser.CurrentLineNumber}"

    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(path.read_bytes().lstrip(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise LabelError(f"{path}:{parser.CurrentLineNumber}: bad XML: {error}") from error
    return builder.close(), places
