"""The CUDA source, assembled from ``kernels/`` into one translation unit."""

from __future__ import annotations

import re
from pathlib import Path

OPTIONS = ("-std=c++17", "--fmad=false")
"""The compiler's options. None depends on the images, so a device compiles once.

Products and sums are rounded apart, unless a kernel fuses them itself, as they are on the CPU.
"""

_DIRECTIVE = re.compile(r'^#(?:include "(.+)"|pragma once)$', re.MULTILINE)


def kernel_folder() -> Path:
    """``kernels/``: inside the package when it is installed, and beside it in a checkout."""
    package = Path(__file__).resolve().parents[2]
    installed = package / "kernels"
    return installed if installed.is_dir() else package.parent / "kernels"


def assemble() -> str:
    """Every ``.cu`` file, each after the headers that it needs.

    Headers are pasted in because CuPy's cache would not notice a change to an included file.
    """
    folder = kernel_folder()
    parts: dict[str, str] = {}

    def add(name: str) -> None:
        text = (folder / name).read_text(encoding="utf-8")
        for header in _DIRECTIVE.findall(text):
            if header and header not in parts:
                add(header)
        parts[name] = f'#line 1 "{name}"\n' + _DIRECTIVE.sub("", text)

    for path in sorted(folder.glob("*.cu")):
        add(path.name)
    if not parts:
        raise FileNotFoundError(f"there are no kernels in {folder}")
    return "".join(parts.values())
