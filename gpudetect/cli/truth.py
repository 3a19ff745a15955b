"""``detect --truth``: giving results the ids of a COCO ground-truth file."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpudetect.evaluation.labels.boxes import LabelError, errors_at
from gpudetect.evaluation.labels.matching import ImageIndex
from gpudetect.writers import TruthIds

if TYPE_CHECKING:
    from gpudetect.detections import Detections


class CocoTruth:
    """Matches the inputs named ``sources`` with the images of a COCO file.

    Attributes:
        ids: The ids of the inputs that are in the file, and of the category.
    """

    def __init__(self, path: Path, sources: Sequence[str], category: str | None) -> None:
        """Raises `LabelError` for a file that is not COCO's, or whose category is in doubt."""
        self._path = path
        try:
            content = path.read_bytes()
        except OSError as error:
            raise LabelError(f"{path}: {error.strerror}") from error
        with errors_at(f"{path}: not a COCO data set"):
            data = json.loads(content)
            listed = {self._location(image): image for image in data["images"]}
            categories = {str(each["name"]): each["id"] for each in data["categories"]}
            used = {annotation["category_id"] for annotation in data.get("annotations", ())}
            ids = {location: image["id"] for location, image in listed.items()}
        inputs = {source: Path(source).absolute() for source in sources}
        in_truth, in_inputs = ImageIndex(listed), ImageIndex(set(inputs.values()))
        matches = {}
        for source, file in inputs.items():
            # Each must be the other's best match, or two inputs of one name would share an id.
            with suppress(LabelError):  # A tie, which is no match.
                location = in_truth.find(str(file), path)
                if location and in_inputs.find(str(location), path) == file:
                    matches[source] = location
        self._images = {source: listed[location] for source, location in matches.items()}
        self.ids = TruthIds(
            {source: ids[location] for source, location in matches.items()},
            self._category(categories, used, category),
        )

    def mismatch(self, source: str, found: Detections) -> str | None:
        """Return why these boxes cannot be scored against the file, or None if they can."""
        if (image := self._images.get(source)) is None:
            return f"is not in {self._path}, or its name there could be another image's"
        if found.frame is not None or (found.page or 1) > 1:
            return f"has several frames or pages, and is one image in {self._path}"
        width, height = image.get("width") or found.width, image.get("height") or found.height
        if (float(width), float(height)) != (found.width, found.height):
            return f"is {found.width}x{found.height}, and {width}x{height} in {self._path}"
        return None

    def _location(self, image: dict[str, Any]) -> Path:
        return self._path.absolute().parent / str(image["file_name"]).replace("\\", "/")

    def _category(self, categories: dict[str, Any], used: set[Any], asked: str | None) -> Any:
        """Return the id of the category asked for, or of the only one in use, or of ``text``."""
        in_use = {name: key for name, key in categories.items() if key in used} or categories
        if asked is None and len(in_use) == 1:
            return next(iter(in_use.values()))
        for name, key in (categories if asked else in_use).items():
            if name.casefold() == (asked or "text").casefold():
                return key
        raise LabelError(f"{self._path}: give --category, one of: {', '.join(categories)}")
