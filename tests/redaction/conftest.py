import pytest

from tests.cli.conftest import run, shop_sign  # noqa: F401


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setenv("GPUDETECT_BACKEND", "numpy")
