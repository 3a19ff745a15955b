"""Small archives, and the records that they should give."""

import io
import json
import os
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from functools import cache
from pathlib import Path

from distributed import WorkerPlugin
from PIL import Image
from typer.testing import CliRunner

from gpudetect.archives.worker import Reply
from gpudetect.cli import application
from gpudetect.demo import sample

COMMAND = sys.executable, "-m", "gpudetect", "batch"
PATIENCE = 300


@cache
def _street():
    return sample()[0]


@cache
def picture(number, form="PNG"):
    """A sign for an odd number, and plain grey for an even one. Its width is 200 + number."""
    cut = _street()[215:295, 640 : 840 + number]
    image = Image.fromarray(cut) if number % 2 else Image.new("L", (200 + number, 40), 128)
    image.save(file := io.BytesIO(), form)
    return file.getvalue()


def write(folder, files):
    for name, data in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)


def pictures(count):
    return {f"{number}.png": picture(number % 100) for number in range(count)}


def tar_of(members, compression="", form=tarfile.PAX_FORMAT):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}", format=form) as tar:
        for name, data in members:
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return file.getvalue()


def zip_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return file.getvalue()


def lines(folder):
    found = (shard.read_text().splitlines() for shard in Path(folder).glob("*.jsonl"))
    return sorted(line for shard in found for line in shard)


def records(folder):
    return [*map(json.loads, lines(folder))]


def numbers(folder):
    """For each source, the number of its picture or else its error. None may come twice."""
    found = records(folder)
    told = {record["source"]: record.get("error") or record["width"] - 200 for record in found}
    assert len(told) == len(found)
    return told


def invoke(*arguments):
    return CliRunner().invoke(application(), [*map(str, arguments)], catch_exceptions=False)


def detected(source):
    """The lines that ``gpudetect detect`` prints."""
    return sorted(invoke("detect", source, "--backend", "numpy").stdout.splitlines())


def wait_until(condition):
    for _ in range(PATIENCE * 50):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def finish(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


class Poison(WorkerPlugin):
    """A worker dies on reading a file named ``poison*``, or ``once*`` until that has happened.

    The first to read a ``late*`` dies when it is asked for the result, and the second on reading.
    A file named ``hang*`` is never decoded.
    """

    name = "poison"

    def setup(self, worker):
        from gpudetect.archives import search

        self.original = search.read_pages
        search.read_pages = self.read_pages

    def teardown(self, worker):
        from gpudetect.archives import search

        search.read_pages = self.original

    def read_pages(self, file, dpi):
        name = getattr(file, "name", "")
        if name.startswith("hang"):
            time.sleep(PATIENCE)
        if name.startswith("late") and _first(file, ".lost"):
            Reply.__reduce__ = die
        elif name.startswith("poison") or (name[:4] in ("once", "late") and _first(file, ".died")):
            die()
        return self.original(file, dpi)


def _first(file, mark):
    marked = file.with_suffix(mark).exists()
    file.with_suffix(mark).touch()
    return not marked


def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)
