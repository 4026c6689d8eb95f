import tempfile

import pytest
from distributed import Client, LocalCluster


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """Stop at `tol`, in float32, as a large fit does."""
    monkeypatch.setattr("hingeline.objective.problem._SMALL_PASS", 0)


@pytest.fixture
def no_memory(monkeypatch, tmp_path):
    """Nothing fits in memory, blocks are tiny, and scratch files go in the folder that this gives."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("HINGELINE_MEMORY_MB", "0")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr("hingeline.fitting.placement._BLOCK_VALUES", 300)
    monkeypatch.setattr("hingeline.data.shards.BATCH_VALUES", 400)
    return scratch


@pytest.fixture(scope="module")
def cluster():
    quiet = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=60)
        yield client
