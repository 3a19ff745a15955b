"""Builds CUDA source for the host, once for each version of the source."""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
# A misaligned access, an index past a fixed-size array or an overflow stops the process.
CHECKS = "alignment,bounds,shift-exponent,integer-divide-by-zero,signed-integer-overflow"
FLAGS = [
    *("-std=c++17", "-O2", "-shared", "-fPIC", "-fno-strict-aliasing", "-U_FORTIFY_SOURCE"),
    *("-ffp-contract=off", "-march=native"),
    *(f"-fsanitize={CHECKS}", "-fsanitize-undefined-trap-on-error"),
]


def kernel_names(source):
    return re.findall(r"^(?:KERNEL|extern \"C\" __global__ void) (\w+)\(", source, re.MULTILINE)


@cache
def load(source):
    exports = "".join(f"EXPORT({name})\n" for name in kernel_names(source))
    program = f'#include "cuda.h"\n#include "export.h"\n{source}\n{exports}'
    command = [os.environ.get("CXX", "g++"), *FLAGS]
    headers = [path.read_text() for path in sorted(HERE.glob("*.h"))]
    digest = hashlib.sha256(repr((program, headers, command)).encode()).hexdigest()[:24]

    folder = Path(tempfile.gettempdir()) / f"gpudetect-emulator-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} belongs to another user")
    library = folder / f"{digest}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch) / library.name
            command += ["-I", str(HERE), "-o", str(built), "-x", "c++", "-"]
            done = subprocess.run(
                command, input=program, capture_output=True, text=True, check=False
            )
            if done.returncode:
                raise RuntimeError(f"the kernels do not compile for the host\n{done.stderr}")
            built.replace(library)
    return ctypes.CDLL(str(library))
