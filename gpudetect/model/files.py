"""The model file: one ``.npz`` of plain arrays and JSON settings, with no pickle."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from gpudetect.model.classifiers import MLP, Classifier, Linear, Rbf
from gpudetect.model.settings import Settings, settings_from_json

FORMAT_VERSION = 1
MAX_BYTES = 250_000_000
"""Of all its arrays, once they are loaded. The largest shipped model takes 13 million."""
_MAX_HEADER_BYTES = 1_000_000
_KINDS: dict[str, type[Classifier]] = {"linear": Linear, "rbf": Rbf, "perceptron": MLP}
_STORED_AS = {"orientation": "bearing", "slice_encoder": "scanner"}
"""The parts of classifiers' names that a file spells otherwise."""


class NewerFormatError(Exception):
    """A model file from a later release."""


class TooLargeError(Exception):
    """A model file that would take too much memory."""


def read(file: BinaryIO) -> tuple[Settings, dict[str, Classifier]]:
    """The settings and classifiers in a file. A damaged one can raise nearly any error."""
    with ZipFile(file) as archive:
        _check_size(archive)
    with np.lib.npyio.NpzFile(file) as arrays:
        if len(text := arrays["header"].tobytes()) > _MAX_HEADER_BYTES:
            raise ValueError("its settings are far too long")
        header = json.loads(text)
        if (version := header["format"]) > FORMAT_VERSION:
            raise NewerFormatError(
                f"this model has format {version}, and this gpudetect reads up to format "
                f"{FORMAT_VERSION}: upgrade gpudetect"
            )
        known_as = {stored: name for name, stored in _STORED_AS.items()}
        classifiers = {
            _renamed(name, known_as): _classifier(_KINDS[kind], name, arrays)
            for name, kind in header["classifiers"].items()
        }
    return settings_from_json(header["settings"]), classifiers


def write(
    file: BinaryIO | str | os.PathLike[str],
    settings: Settings,
    classifiers: Mapping[str, Classifier],
) -> None:
    """Write a model. Arrays that half precision holds exactly are stored in it."""
    kinds, stored = {kind: name for name, kind in _KINDS.items()}, _as_stored(classifiers)
    header = {
        "format": FORMAT_VERSION,
        "settings": asdict(settings),
        "classifiers": {name: kinds[type(part)] for name, part in stored.items()},
    }
    arrays: dict[str, np.ndarray] = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)}
    for name, array in _arrays(stored).items():
        with np.errstate(over="ignore"):
            half = array.astype(np.float16)
        arrays[name] = half if np.array_equal(half, array) else array
    np.savez_compressed(file, allow_pickle=False, **arrays)


def fingerprint(settings: Settings, classifiers: Mapping[str, Classifier]) -> str:
    """A digest of what a file would hold. Batch state stores it, so it must never change."""
    digest = hashlib.sha256(json.dumps(asdict(settings), sort_keys=True).encode())
    for name, array in _arrays(_as_stored(classifiers)).items():
        digest.update(f"{name}{array.shape}".encode() + np.asarray(array, "<f4").tobytes())
    return digest.hexdigest()[:16]


def _check_size(archive: ZipFile) -> None:
    """Refuse a file by what it declares, in the archive's directory and in each array's header."""
    total = 0
    for member in archive.infolist():
        # Of other methods, `zipfile` would inflate more than was declared.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise ValueError(f"{member.filename} is not compressed as NumPy does it")
        size = member.file_size
        if total + size <= MAX_BYTES:
            with archive.open(member) as array:
                is_first_version = np.lib.format.read_magic(array) == (1, 0)
                shape, _, dtype = (
                    np.lib.format.read_array_header_1_0(array)
                    if is_first_version
                    else np.lib.format.read_array_header_2_0(array)
                )
            size = max(size, math.prod(shape) * max(dtype.itemsize, np.float32().itemsize))
        if (total := total + size) > MAX_BYTES:
            raise TooLargeError(f"its arrays are over the limit of {MAX_BYTES // 10**6} MB")


def _as_stored(classifiers: Mapping[str, Classifier]) -> dict[str, Classifier]:
    return {_renamed(name, _STORED_AS): part for name, part in classifiers.items()}


def _arrays(classifiers: Mapping[str, Classifier]) -> dict[str, np.ndarray]:
    return {
        f"{name}/{field.name}": getattr(classifiers[name], field.name)
        for name in sorted(classifiers)
        for field in fields(classifiers[name])
    }


def _renamed(name: str, words: Mapping[str, str]) -> str:
    return ".".join(words.get(word, word) for word in name.split("."))


def _classifier(kind: type[Classifier], name: str, arrays: np.lib.npyio.NpzFile) -> Classifier:
    parts = {f.name: arrays[f"{name}/{f.name}"].astype(np.float32) for f in fields(kind)}
    if not all(np.isfinite(part).all() for part in parts.values()):
        raise ValueError(f"{name} has weights that are not finite")
    return kind(**parts)
