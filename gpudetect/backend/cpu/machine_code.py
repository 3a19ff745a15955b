"""The loops' machine code: kept on disk, and linked into this process."""

from __future__ import annotations

import os
import uuid
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import llvmlite
import llvmlite.binding as llvm

ENTRY = "gpudetect_loop"
"""The one function that each object file exports."""

_HERE = Path(__file__).parent
_engines: list[llvm.ExecutionEngine] = []
"""Linked code lasts as long as its engine."""


def stored(name: str) -> bytes | None:
    """What `store` was given under this name, if it is whole and the source has not changed."""
    for path in _paths(name):
        with suppress(OSError):
            content = path.read_bytes()
            seal, code = content[:32], content[32:]
            if seal == _seal(code):
                return code
    return None


def store(name: str, code: bytes) -> None:
    """Keep the code in the first folder that can be written. With none, each process compiles."""
    for path in _paths(name):
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".{uuid.uuid4().hex}.part")
            partial.write_bytes(_seal(code) + code)
            partial.replace(path)
            return


def linked(code: bytes) -> int:
    """The address of an object file's `ENTRY`."""
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return engine.get_function_address(ENTRY)


def target() -> llvm.TargetMachine:
    """This processor, for code that is linked in memory."""
    triple, cpu, features = _processor()
    relocation = {"x86": "static", "pow": "pic"}.get(triple[:3], "default")  # as Numba's own
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu, features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )


@cache
def _processor() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = ""
    with suppress(RuntimeError):  # On some systems LLVM knows only the processor's name.
        features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _paths(name: str) -> list[Path]:
    """Machines that share a folder each have files of their own in it."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    folders = [_HERE / "__pycache__", user / "gpudetect"]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders = [Path(chosen) / "gpudetect"]
    key = sha256(repr((name, _processor(), object.__basicsize__)).encode()).hexdigest()
    return [folder / f"{key[:24]}.loop" for folder in folders if folder.is_absolute() or chosen]


def _seal(code: bytes) -> bytes:
    return sha256(_sources() + code).digest()


@cache
def _sources() -> bytes:
    """A digest of all that the code is made from: loops take constants from other modules."""
    files = [*sorted(_HERE.glob("*.py")), _HERE.parent / "protocol.py"]
    return sha256(b"".join([llvmlite.__version__.encode(), *map(Path.read_bytes, files)])).digest()
