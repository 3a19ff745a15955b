from pathlib import Path

import pytest

from gpudetect.backend import BackendError, choose

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Some tests log file names that are not UTF-8, which xdist cannot send between processes."""
    report = yield
    report.sections = [
        (title, text.encode(errors="replace").decode()) for title, text in report.sections
    ]
    return report


def open_backend(name):
    if name == "emulated":
        from tests.emulator import emulated_backend

        return emulated_backend()
    try:
        return choose("cuda" if name == "gpu" else name)[0]
    except BackendError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(scope="session", params=["numpy", "emulated", "gpu"])
def backend(request):
    return open_backend(request.param)


@pytest.fixture(scope="session", params=["emulated", "gpu"])
def cuda_backend(request):
    return open_backend(request.param)


@pytest.fixture(scope="session")
def numpy_backend():
    return open_backend("numpy")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED_DATA
