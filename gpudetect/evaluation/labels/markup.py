"""XML labels: ICDAR 2003's tag sets, Pascal VOC, LabelMe's XML and CVAT for images."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np

from gpudetect.evaluation.labels.boxes import (
    Box,
    LabelError,
    Labels,
    UnreadFileError,
    box_with_fields,
    declared_size,
    errors_at,
    is_set,
    peek_text,
    polygon,
    quad_from_centre,
    quad_from_edges,
    quad_from_size,
    rotated,
)

_Places = dict[Element, str]
_LABEL_ROOT = re.compile(r"<(annotations?|tagset)[\s>]")
_LABELME_ATTRIBUTE = re.compile(r'(\w+)=(?:"([^"]*)"|([^,]*))')


def read_xml(path: Path) -> list[Labels]:
    """Return the labels in a file, or an empty list if it is some other kind of XML."""
    root, places = _parse(path)
    if root.tag == "annotation":
        return [_read_annotation(path, root, places)]
    if root.tag == "annotations":
        return _read_cvat(path, root, places)
    return _read_tagset(path, root, places) if root.tag == "tagset" else []


def _boxes(
    elements: Iterable[Element], read: Callable[[Element], Box], places: _Places
) -> list[Box]:
    boxes = []
    for element in elements:
        with errors_at(places[element]):
            boxes.append(read(element))
    return boxes


def _read_tagset(path: Path, root: Element, places: _Places) -> list[Labels]:
    labels = []
    for image in root.iterfind("image"):
        boxes = _boxes(image.iterfind("taggedRectangles/taggedRectangle"), _tagged_box, places)
        with errors_at(places[image]):
            resolution = next((each.attrib for each in image.iterfind("resolution")), {})
            size = declared_size(resolution.get("x"), resolution.get("y"))
            labels.append(Labels(path, _field(image, "imageName"), boxes, size=size))
    return labels


def _tagged_box(element: Element) -> Box:
    quad = quad_from_size(*_attributes(element, "x", "y", "width", "height"))
    return box_with_fields(quad, {}, _text(element, "tag"))


def _read_annotation(path: Path, root: Element, places: _Places) -> Labels:
    """Read Pascal VOC or LabelMe's XML, which share their outer elements."""
    objects = (each for each in root.iterfind("object") if not is_set(each.findtext("deleted")))
    boxes = _boxes(objects, _object_box, places)
    with errors_at(places[root]):
        size = declared_size(
            _text(root, "size/width") or _text(root, "imagesize/ncols"),
            _text(root, "size/height") or _text(root, "imagesize/nrows"),
        )
    # The name inside goes stale when files are renamed, so the file's own name rules.
    return Labels(path, path.stem, boxes, size=size)


def _object_box(element: Element) -> Box:
    # CVAT writes a box's attributes as elements in VOC, and as "name=value, ..." in LabelMe's XML.
    pairs = _LABELME_ATTRIBUTE.findall(_text(element, "attributes"))
    fields = {name: quoted or bare for name, quoted, bare in pairs}
    for attribute in element.iterfind("attributes/attribute"):
        fields[_text(attribute, "name")] = _text(attribute, "value")
    fields["difficult"] = _text(element, "difficult") or fields.get("difficult")
    if points := element.findall("polygon/pt"):
        outline = polygon([[_field(point, "x"), _field(point, "y")] for point in points])
    else:
        edges = (_field(element, f"bndbox/{name}") for name in ("xmin", "ymin", "xmax", "ymax"))
        outline = quad_from_edges(*edges)
    if not points or _text(element, "type") == "bounding_box":
        outline = rotated(outline, fields.get("rotation"))
    return box_with_fields(outline, fields, _text(element, "name"))


def _read_cvat(path: Path, root: Element, places: _Places) -> list[Labels]:
    if (track := root.find("track")) is not None:
        raise LabelError(f'{places[track]}: a track in a video: export as "CVAT for images"')
    labels = []
    for image in root.iterfind("image"):
        boxes = _boxes((shape for shape in image if shape.tag != "tag"), _cvat_box, places)
        with errors_at(places[image]):
            name = "/".join(filter(None, [image.get("subset"), image.attrib["name"]]))
            size = declared_size(image.get("width"), image.get("height"))
            labels.append(Labels(path, name, boxes, size=size))
    return labels


def _cvat_box(shape: Element) -> Box:
    fields = {each.get("name", ""): _text(each, ".") for each in shape.iterfind("attribute")}
    return box_with_fields(_cvat_outline(shape), fields, shape.get("label", ""))


def _cvat_outline(shape: Element) -> np.ndarray:
    if shape.tag == "polygon":
        return polygon([point.split(",") for point in shape.attrib["points"].split(";")])
    if shape.tag == "mask":
        return quad_from_size(*_attributes(shape, "left", "top", "width", "height"))
    if shape.tag == "box":
        upright = quad_from_edges(*_attributes(shape, "xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "ellipse":
        upright = quad_from_centre(*_attributes(shape, "cx", "cy", "rx", "ry"))
    else:
        raise ValueError(f"the shape {shape.tag!r} encloses no text: draw a box or a polygon")
    return rotated(upright, shape.get("rotation"))


def _attributes(element: Element, *names: str) -> list[str]:
    return [element.attrib[name] for name in names]


def _text(element: Element, name: str) -> str:
    return element.findtext(name, "").strip()


def _field(element: Element, name: str) -> str:
    if (text := element.findtext(name)) is None:
        raise KeyError(name)
    return text.strip()


def _parse(path: Path) -> tuple[Element, _Places]:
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
        kind = LabelError if _LABEL_ROOT.search(peek_text(path)) else UnreadFileError
        raise kind(f"{path}:{parser.CurrentLineNumber}: bad XML: {error}") from error
    return builder.close(), places
