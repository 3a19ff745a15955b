"""The settings and sources of an output folder, and the check that a later run matches them."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from gpudetect.archives.locations import source_name
from gpudetect.io.errors import OutputError

FORMAT_VERSION = 1
_ADVICE = "use another output folder"


@dataclass(frozen=True)
class Job:
    """The content of ``job.json``, which a job's first run writes."""

    settings: dict[str, Any]
    """Every setting that affects the records."""
    home: str
    """The working directory of the first run."""
    relative: bool
    """Whether inputs under `home` are named relative to it, as when the first source was."""
    sources: list[str]
    """The sources' names, as `source_name` gives them."""

    def to_json(self) -> bytes:
        """Return the content of ``job.json``."""
        return json.dumps({"version": FORMAT_VERSION} | asdict(self), indent=2).encode()

    @classmethod
    def load(cls, path: Path) -> Job:
        """Read ``job.json``.

        Raises `OutputError` if it is damaged or has another format version.
        """
        try:
            stored = json.loads(path.read_bytes())
            if (version := stored.pop("version")) == FORMAT_VERSION:
                return cls(**stored)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise OutputError(f"{path}: is damaged: {_ADVICE}") from error
        raise OutputError(
            f"{path}: this state has format {version}, and this gpudetect reads format "
            f"{FORMAT_VERSION}: resume with the gpudetect that wrote it, or {_ADVICE}"
        )

    def resume(self, now: Job, locations: Sequence[str], output: Path) -> Job:
        """Return the job to go on with, or raise `OutputError` if this run does not match it.

        ``now`` describes this run, and ``locations`` are its sources. It must have the same
        settings, and at least one of the same sources.
        """
        requested = now.settings
        if changed := [
            name for name, value in requested.items() if self.settings.get(name) != value
        ]:
            differences = "; ".join(
                f"{n} {self.settings.get(n)}, not {requested[n]}" for n in changed
            )
            raise OutputError(
                f"{output}: holds results made with other settings ({differences}): "
                f"resume with the same ones, or {_ADVICE}"
            )
        # Relative names hold good when the folder that they start from has been moved.
        moved = not os.path.isdir(self.home) and not Path(self.sources[0]).is_absolute()
        job = replace(self, home=now.home) if moved else self
        base = job.home if job.relative else None
        if set(self.sources).isdisjoint(source_name(location, base) for location in locations):
            first = self.sources[0] + (f" in {self.home}" if self.relative else "")
            raise OutputError(
                f"{output}: holds the results of another source ({first}): "
                f"name that one too, or {_ADVICE}"
            )
        return job
