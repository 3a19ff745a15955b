from functools import partial

import pytest

from gpudetect import batch
from gpudetect.archives.cluster import local_cluster


@pytest.fixture(scope="package", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPUDETECT_BACKEND", "numpy")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("DASK_TEMPORARY_DIRECTORY", str(tmp_path_factory.mktemp("dask")))
        # Many processes import Dask, which may have been installed without bytecode.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.mktemp("bytecode")))
        yield


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="package")
def client(environment):
    """A real scheduler and two worker processes, as the command starts them."""
    with local_cluster("numpy", 2) as client:
        yield client


@pytest.fixture
def run(client):
    return partial(batch, scheduler=client)
