"""Naming output files after their inputs, and making names safe to print."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gpudetect.io.listing import InputFile, is_video_name

_PART_SUFFIX = re.compile(r"_(p|f|track)\d+$")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Return the text with control characters and invalid Unicode written as escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def page_stem(stem: Path, page: int | None) -> Path:
    """Return the stem for one page of a file, such as ``scan_p2``."""
    return stem if page is None else stem.with_name(f"{stem.name}_p{page}")


def frame_stem(stem: Path, frame: int | None) -> Path:
    """Return the stem for one frame of a video, such as ``clip_f000007``."""
    return stem if frame is None else stem.with_name(f"{stem.name}_f{frame:06}")


def output_stems(sources: Sequence[InputFile]) -> list[Path]:
    """Return a relative path for each source, unique even where the file system ignores case.

    It is the source's name without its suffix. Sources that would share one keep their suffixes, or
    else the folders that tell them apart, or else get a number.
    """
    stems = [source.name.parent / (source.name.stem or "image") for source in sources]
    by_stem = defaultdict(list)
    for index, stem in enumerate(stems):
        by_stem[_key(stem)].append(index)
    for group in by_stem.values():
        if len(group) > 1:
            for index, stem in zip(group, _disambiguate([sources[i] for i in group]), strict=True):
                stems[index] = stem

    taken: set[str] = set()
    paged: set[str] = set()
    # Shortest first, so that a PDF, TIFF or video comes before any stem like one of its pages.
    for index in sorted(range(len(stems)), key=lambda index: len(stems[index].name)):
        stem, number = stems[index], 1
        while (key := _key(stems[index])) in taken or _PART_SUFFIX.sub("", key) in paged:
            number += 1
            stems[index] = stem.with_name(f"{stem.name}~{number}")
        taken.add(key)
        path = sources[index].path
        if path.suffix.lower() in (".pdf", ".tif", ".tiff") or is_video_name(path):
            paged.add(key)
    return stems


def _disambiguate(group: Sequence[InputFile]) -> list[Path]:
    names = [source.name.parent / (source.name.name or "image") for source in group]
    if len(set(map(_key, names))) == len(names):
        return names
    folders = [source.path.parent.resolve().parts[1:] for source in group]
    shared = len(os.path.commonprefix(folders))
    return [Path(*folder[shared:], name.stem) for folder, name in zip(folders, names, strict=True)]


def _key(stem: Path) -> str:
    return stem.as_posix().casefold()
